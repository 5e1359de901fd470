# Sourced by the slow checks, with a name. Copies the tracked files to $work/source, so that the
# checkout's own build is left alone. The folder is temporary, unless DSFAST_WORK is set.
if [[ -n "${DSFAST_WORK:-}" ]]; then
    work="$(realpath --canonicalize-missing "$DSFAST_WORK/$1")"
else
    work="$(mktemp -d)"
    trap 'rm -rf "$work"' EXIT
fi
mkdir -p "$work/source"
find "$work/source" -mindepth 1 -maxdepth 1 ! -name build -exec rm -rf {} +
git ls-files -z | xargs -0 cp --parents --preserve=timestamps --target-directory "$work/source"

# The requirements, and what the tests cannot do without.
test_packages=(
    charset-normalizer jinja2 narwhals numpy scipy tqdm
    cython hypothesis matplotlib openpyxl pandas pyarrow pytest setuptools
)
