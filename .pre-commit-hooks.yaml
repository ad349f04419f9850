- id: augcfg-validate
  name: augcfg validate
  description: Checks augcfg configs. Set `files` to where yours are.
  entry: augcfg validate
  language: python
  files: (?i)(^|/)augcfg/.*\.(ya?ml|json)$|(^|[/.])augcfg\.(ya?ml|json)$
