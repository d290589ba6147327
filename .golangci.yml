version: "2"
run:
  build-tags: [conformance, soak]
linters:
  default: standard
  exclusions:
    # Closing and printing are left unchecked only where nothing could be done about a failure.
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
