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
    include-after-body: [site.html, search_order.html]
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
          - book/15_boosting.ipynb
          - book/16_compression.ipynb
          - book/17_certificates.ipynb
          - book/18_making_it_fast.ipynb
          - book/notation.ipynb
          - book/bibliography.ipynb
      - section: The papers
        contents: paper/*.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
      - reference.ipynb
      - section: Internals
        contents:
          - text: The house
            href: internals/index.ipynb
          - section: The ground
            contents:
              - internals/support/01_checks.ipynb
              - internals/support/02_jit.ipynb
              - internals/support/03_bits.ipynb
              - internals/support/04_running.ipynb
              - internals/support/05_wrappers.ipynb
              - internals/rows/01_arguments.ipynb
              - internals/metrics/01_losses.ipynb
              - internals/metrics/02_scoring.ipynb
              - internals/judging/01_interfaces.ipynb
              - internals/judging/02_predictors.ipynb
              - internals/judging/03_intervals.ipynb
              - internals/judging/04_evaluation.ipynb
              - internals/judging/05_memory.ipynb
          - section: Choosing members
            contents:
              - internals/evolve/01_breeding.ipynb
              - internals/evolve/02_survival.ipynb
              - internals/evolve/03_minimizing.ipynb
              - internals/votes/01_reading.ipynb
              - internals/kernels/01_scorers.ipynb
              - internals/kernels/02_leads.ipynb
              - internals/kernels/03_residuals.ipynb
              - internals/kernels/04_judges.ipynb
              - internals/methods/01_problem.ipynb
              - internals/methods/02_base.ipynb
              - internals/methods/03_population.ipynb
              - internals/methods/04_orderings.ipynb
              - internals/methods/05_pep.ipynb
              - internals/methods/06_registry.ipynb
              - internals/selection/01_weighing.ipynb
              - internals/selection/02_selecting.ipynb
              - internals/learners/01_c45_kernels.ipynb
              - internals/learners/02_c45_classifier.ipynb
              - internals/adapters/01_kinds.ipynb
              - internals/adapters/02_members.ipynb
              - internals/adapters/03_draws.ipynb
              - internals/pruning/01_pruner.ipynb
              - internals/estimators/01_pruned.ipynb
          - section: Fitting small trees
            contents:
              - internals/trees/01_ensembles.ipynb
              - internals/formats/01_sklearn.ipynb
              - internals/formats/02_xgboost.ipynb
              - internals/formats/03_lightgbm.ipynb
              - internals/formats/04_catboost.ipynb
              - internals/formats/05_families.ipynb
              - internals/distillation/01_hyperparameters.ipynb
              - internals/distillation/02_transfer.ipynb
              - internals/distillation/03_losses.ipynb
              - internals/distillation/04_fitter.ipynb
              - internals/distillation/05_backfitting.ipynb
              - internals/distillation/06_drawing.ipynb
              - internals/compression/01_teachers.ipynb
              - internals/compression/02_ordinary.ipynb
              - internals/compression/03_combined.ipynb
              - internals/compression/04_given.ipynb
              - internals/compression/05_fitting.ipynb
              - internals/compression/06_sizing.ipynb
              - internals/compression/07_diagnostics.ipynb
              - internals/compression/08_shrinking.ipynb
          - section: The roof
            contents:
              - internals/reports/01_reporting.ipynb
              - internals/comparisons/01_comparison.ipynb
              - internals/experiments/01_store.ipynb
              - internals/experiments/02_designs.ipynb
              - internals/experiments/03_tasks.ipynb
              - internals/experiments/04_running.ipynb
              - internals/experiments/05_rivals.ipynb
              - internals/experiments/06_bench.ipynb
              - internals/tables/01_tables.ipynb
              - internals/paper/01_reproduction.ipynb
              - internals/plots/01_plots.ipynb
              - internals/commands/01_commands.ipynb
          - internals/api.ipynb
