# Builds libdsfast, static and shared, and the program dsfast-score. See docs/c-library.md.
cmake_minimum_required(VERSION 3.16)

file(STRINGS library/libdsfast.h version_line REGEX "^#define DSFAST_VERSION \"")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(dsfast VERSION ${version} LANGUAGES C)

include(GNUInstallDirs)
get_property(has_many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
if(NOT CMAKE_BUILD_TYPE AND NOT has_many_configurations AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT MSVC)
  # Rows are too short for the vectoriser to pay. The last flag undoes a parent's -ffast-math,
  # under which the checks for NaN and infinity would be compiled away.
  add_compile_options(-Wall -Wextra -fno-tree-vectorize -fno-fast-math)
endif()

set(sources rule.c score.c library/file.c library/names.c library/scoring.c library/sha256.c)
add_library(dsfast SHARED ${sources})
add_library(dsfast_static STATIC ${sources})
target_compile_definitions(dsfast PRIVATE DSFAST_BUILDING_SHARED)
# The shared library's number changes only if a program built against an older one would break.
set_target_properties(dsfast PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
if(NOT MSVC)  # where the name would be that of the shared one's import library
  set_target_properties(dsfast_static PROPERTIES OUTPUT_NAME dsfast)
endif()
foreach(target dsfast dsfast_static)
  target_include_directories(${target} PUBLIC library)
  target_link_libraries(${target} PRIVATE $<$<BOOL:${UNIX}>:m>)
endforeach()

add_executable(dsfast-score library/dsfast-score.c)
target_link_libraries(dsfast-score PRIVATE dsfast_static)
if(WIN32 AND NOT MSVC)
  target_link_options(dsfast-score PRIVATE -municode)  # it starts at wmain
endif()

# Paths are relative to the file itself, so that `cmake --install --prefix` may put it anywhere.
set(pkgconfig "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH to_headers "${pkgconfig}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(library/dsfast.pc.in dsfast.pc @ONLY)
install(TARGETS dsfast dsfast_static dsfast-score)
install(FILES library/libdsfast.h TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/dsfast.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
