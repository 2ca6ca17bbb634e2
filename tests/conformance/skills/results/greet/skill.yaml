description: Greets by name.
parameters:
  type: object
  properties:
    name: {type: string}
  required: [name]
