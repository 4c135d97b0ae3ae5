site_name: GCL-Sampler
site_description: Sampled GPU simulation with an error bar.
site_dir: build/site
strict: true
# Pages then open from the file system, without a server.
use_directory_urls: false
hooks: [docs/hooks.py]
watch: [README.md, CONTRIBUTING.md, src/gcl_sampler]
exclude_docs: |
  *.py
  __pycache__/
  /evaluation/tables/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # web fonts would be fetched from a third party
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - tables
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            members_order: source

nav:
  - index.md
  - Tutorials:
      - tutorials/first-estimate.md
      - tutorials/design-study.md
      - tutorials/encoder.md
  - How to:
      - how-to/trace-on-a-gpu.md
      - how-to/trace-without-a-gpu.md
      - how-to/sample.md
      - how-to/plan-from-a-profile.md
      - how-to/simulate.md
      - how-to/study.md
      - how-to/report.md
      - how-to/compare.md
      - how-to/proxy.md
      - how-to/pipeline.md
      - how-to/deploy.md
  - Method:
      - method/index.md
      - method/encoder.md
      - method/sampling.md
      - method/priming.md
      - method/miniatures.md
      - method/paired-intervals.md
      - method/profile-plans.md
      - method/timing-model.md
      - method/emulator.md
  - Evaluation:
      - evaluation/index.md
      - evaluation/workloads.md
  - Reference:
      - reference.md
      - reference/glossary.md
      - reference/commands.md
      - reference/python.md
      - reference/traces.md
      - reference/profiles.md
      - reference/plans.md
      - reference/simulators.md
      - reference/studies.md
      - reference/evaluation.md
      - reference/proxies.md
      - reference/encoder.md
      - reference/registry.md
      - reference/tracer.md
      - reference/emulator.md
      - reference/timing-model.md
  - contributing.md
