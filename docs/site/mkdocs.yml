site_name: hustings
docs_dir: ..
site_dir: ../../site
exclude_docs: |
  /site/*
  !/site/*.css
use_directory_urls: false
hooks: [hooks.py]
theme: { name: readthedocs, highlightjs: false, navigation_depth: 2 }
extra_css: [site/tables.css]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /examples/
nav:
  - Home: index.md
  - Tutorials: [tutorial.md, speechmap.md, walkthrough.md]
  - "Tasks: design a study":
      - study-file.md
      - assessment.md
      - persons.md
      - compass.md
      - instruments.md
      - classify.md
      - audit.md
      - survey.md
      - experiments.md
      - imports.md
      - protocols.md
  - "Tasks: connect models": [providers.md, clouds.md, local-models.md, simulator.md, bench.md]
  - "Tasks: run it": [overnight.md, stopping.md, batches.md, cluster.md, waves.md]
  - "Tasks: analyse and publish":
      [reports.md, judges.md, methods-agree.md, notebooks.md, bundle.md, observatory.md]
  - Explanations:
      - answers.md
      - statistics.md
      - ideology-report.md
      - compass-report.md
      - papers.md
      - calibration.md
      - performance.md
  - Reference: [reference.md, files.md, CHANGELOG.md]
  - For maintainers: [architecture.md, store.md, extending.md, benchmarks.md]
