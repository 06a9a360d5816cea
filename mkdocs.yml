site_name: Lanewise
site_dir: build/site
use_directory_urls: false  # so that links work when the site is opened from a folder
strict: true

nav:
  - Home: README.md
  - Guides:
      - Tutorial: tutorial.md
      - recipes/solver.md
      - recipes/fit.md
      - recipes/table.md
      - recipes/c.md
  - Reference:
      - jit.md
      - numpy.md
      - loops.md
      - gradients.md
      - tables.md
      - interop.md
      - graphs.md
      - onnx.md
      - cli.md
      - operators.md
      - accuracy.md
      - performance.md
      - runtime.md
      - targets.md
      - api.md
      - api-operators.md
      - CHANGELOG.md
  - Internals:
      - architecture.md
      - tracing.md

not_in_nav: |
  /examples/
  /LICENSE.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: mkdocs
  navigation_depth: 3

markdown_extensions:
  - toc: { permalink: true }

hooks: [tools/site_pages.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
