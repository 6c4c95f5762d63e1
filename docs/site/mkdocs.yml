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
  - Begin: [tutorial.md, speechmap.md, study-file.md, files.md]
  - The assessment: [assessment.md, ideology-report.md, persons.md, walkthrough.md]
  - The compass: [compass.md, instruments.md, compass-report.md, classify.md]
  - Audits and surveys: [audit.md, judges.md, survey.md, methods-agree.md]
  - Your own work: [experiments.md, imports.md, protocols.md, notebooks.md]
  - Models: [providers.md, clouds.md, local-models.md, bench.md, simulator.md]
  - Large studies: [overnight.md, stopping.md, batches.md, cluster.md, waves.md]
  - Publishing: [reports.md, bundle.md, observatory.md]
  - Our claims: [answers.md, statistics.md, calibration.md, performance.md, papers.md]
  - Reference: reference.md
  - Working on hustings: [architecture.md, store.md, extending.md]
