site_name: dsfast
site_description: Infer true labels, and how far to trust each labeller, from labels that disagree.
use_directory_urls: false  # so that the pages also open from a folder. Search needs a server.
watch: [dsfast]
hooks: [docs/source_links.py]
exclude_docs: |
  /source_links.py
  __pycache__/

theme:
  name: material
  font: false  # the system's fonts, so that nothing is fetched
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra:
  generator: false
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      separator: '[\s\-,.:=()\[\]"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - Guides:
      - index.md
      - guides/export.md
      - guides/judges.md
      - guides/rules.md
      - guides/segmentations.md
      - guides/serve.md
      - guides/benchmark.md
  - Topics:
      - usage.md
      - files.md
      - command-line.md
      - questions.md
      - ratings.md
      - audits.md
      - diagnostics.md
      - agreement.md
      - serving.md
      - c-library.md
      - benchmark.md
      - crowd-kit.md
      - errors.md
  - Methods:
      - methods/index.md
      - methods/default.md
      - methods/projected-em.md
      - methods/rules.md
      - methods/others.md
  - Reference:
      - reference/fitting.md
      - reference/models.md
      - reference/tools.md
      - reference/modules.md
  - Measurements:
      - accuracy.md
      - performance.md
      - paper.md
  - Internals:
      - extending.md
      - model-format.md
      - architecture.md
      - development.md
