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
    grid:
      body-width: 860px

execute:
  enabled: false

website:
  title: mdep
  page-navigation: true
  search: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - text: Home
        href: index.ipynb
      - section: Guides
        contents: guide/*.ipynb
      - section: The method
        contents:
          - text: Reading order
            href: method/index.ipynb
          - section: Votes
            contents: method/votes/*.ipynb
          - section: Objectives
            contents: method/objectives/*.ipynb
          - section: Evolution
            contents: method/evolve/*.ipynb
          - section: Methods
            contents: method/methods/*.ipynb
          - section: Selection
            contents: method/selection/*.ipynb
          - section: Models
            contents: method/models/*.ipynb
          - section: Study
            contents: method/study/*.ipynb
          - section: Plots
            contents: method/plots/*.ipynb
          - section: Commands
            contents: method/commands/*.ipynb
          - section: Support
            contents: method/support/*.ipynb
          - method/api.ipynb
      - section: The papers
        contents: paper/*.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
      - reference.ipynb
