project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default
    css: styles.css
    toc: true
    html-math-method: mathml
    code-overflow: scroll
    lightbox: true
    include-after-body: site.html
    filters: [site.lua]
    grid:
      sidebar-width: 220px
      body-width: 940px
      margin-width: 200px
      gutter-width: 1.2rem

language:
  search-no-results-text: No results. Try one or two words, such as margin ratio.

bibliography: references.bib

execute:
  enabled: false

website:
  title: mdep
  page-navigation: true
  back-to-top-navigation: true
  search: true
  navbar:
    background: primary
    search: true
    pinned: true
    collapse: false
    left:
      - text: Reference
        href: reference.ipynb
      - text: Source
        href: /mdep.zip
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - text: Home
        href: index.ipynb
      - section: Guides
        contents: guide/*.ipynb
      - section: The book
        contents:
          - text: Contents
            href: book/index.ipynb
          - book/01_many_better_than_all.ipynb
          - book/02_margins.ipynb
          - book/03_beyond_two_classes.ipynb
          - book/04_pareto_fronts.ipynb
          - book/05_evolution.ipynb
          - book/06_nsga3.ipynb
          - book/07_mdep.ipynb
          - book/08_rivals.ipynb
          - book/09_c45.ipynb
          - book/10_why_it_works.ipynb
          - book/11_out_of_bag.ipynb
          - book/12_blends.ipynb
          - book/13_cepcv.ipynb
          - book/14_icbp.ipynb
          - book/15_compression.ipynb
          - book/16_certificates.ipynb
          - book/17_making_it_fast.ipynb
          - book/notation.ipynb
          - book/bibliography.ipynb
      - section: The papers
        contents: paper/*.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
      - reference.ipynb
      - section: Internals
        contents:
          - text: The layers
            href: internals/index.ipynb
          - section: Support
            contents: internals/support/*.ipynb
          - section: Evolve
            contents: internals/evolve/*.ipynb
          - section: Votes
            contents: internals/votes/*.ipynb
          - section: Objectives
            contents: internals/objectives/*.ipynb
          - section: Kernels
            contents: internals/kernels/*.ipynb
          - section: Methods
            contents: internals/methods/*.ipynb
          - section: Selection
            contents: internals/selection/*.ipynb
          - section: Judging
            contents: internals/judging/*.ipynb
          - section: Trees
            contents: internals/trees/*.ipynb
          - section: Formats
            contents: internals/formats/*.ipynb
          - section: Distillation
            contents: internals/distillation/*.ipynb
          - section: Learners
            contents: internals/learners/*.ipynb
          - section: Adapters
            contents: internals/adapters/*.ipynb
          - section: Pruning
            contents: internals/pruning/*.ipynb
          - section: Compression
            contents: internals/compression/*.ipynb
          - section: Estimators
            contents: internals/estimators/*.ipynb
          - section: Study
            contents: internals/study/*.ipynb
          - section: Paper
            contents: internals/paper/*.ipynb
          - section: Plots
            contents: internals/plots/*.ipynb
          - section: Commands
            contents: internals/commands/*.ipynb
          - internals/api.ipynb
          - internals/moved.ipynb
