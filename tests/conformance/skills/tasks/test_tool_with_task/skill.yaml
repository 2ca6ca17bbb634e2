description: Ask for a name, and then greet in the background.
background: true
parameters:
  type: object
  properties:
    name: {type: string}
  required: [name]
