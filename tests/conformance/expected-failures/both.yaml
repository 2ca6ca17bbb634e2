# Checks that fail, warn or are skipped in both protocol versions, as scenario:check.
- reason: Argument completion is not offered, and the capability is not declared.
  checks:
    - completion-complete:completion-complete

- reason: The only resources are the files of SKILL.md folders, under skill://. The scenario reads a fixed test:// one.
  checks:
    - resources-read-binary:resources-read-binary
    - resources-read-text:resources-read-text
    - resources-templates-read:resources-templates-read

- reason: A prompt has one argument, `request`. A SKILL.md cannot declare the scenario's arg1 and arg2.
  checks:
    - prompts-get-with-args:prompts-get-with-args

- reason: A prompt is the text of a SKILL.md, with no image or embedded resource.
  checks:
    - prompts-get-embedded-resource:prompts-get-embedded-resource
    - prompts-get-with-image:prompts-get-with-image

- reason: Schemas are published with references inlined and without $schema and $defs, since some clients mishandle them.
  checks:
    - json-schema-2020-12:json-schema-2020-12-$schema
    - json-schema-2020-12:json-schema-2020-12-$defs
    - json-schema-2020-12:sep-2106-anchor-keyword-preserved

- reason: A skill may not have allOf at the top of its parameters, since some clients refuse such a tool.
  checks:
    - json-schema-2020-12:sep-2106-composition-keywords-preserved
