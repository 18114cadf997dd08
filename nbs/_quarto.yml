project:
  type: website

format:
  html:
    theme:
      light: [default, styles/site.scss, styles/light.scss]
      dark: [default, styles/site.scss, styles/dark.scss]
    respect-user-color-scheme: true
    highlight-style: a11y
    # Browsers draw MathML themselves, so equations need no script from another site.
    html-math-method: mathml
    html-table-processing: none
    toc: true
    # A tap enlarges a figure.
    lightbox: true
    grid:
      sidebar-width: 280px
      body-width: 880px

website:
  page-navigation: true
  navbar:
    search: true
  sidebar:
    style: docked
    collapse-level: 1

metadata-files: [nbdev.yml]
