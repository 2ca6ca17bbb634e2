description: Ask before a step.
background: true
parameters:
  type: object
  properties:
    filename: {type: string}
steps:
  - {skill: test_simple_text}
  - {skill: delete_file, after: test_simple_text}
