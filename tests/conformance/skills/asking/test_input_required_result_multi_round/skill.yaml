description: Asks for a name, and then for a colour.
parameters:
  type: object
  properties:
    name: {type: string}
    color: {type: string}
  required: [name]
