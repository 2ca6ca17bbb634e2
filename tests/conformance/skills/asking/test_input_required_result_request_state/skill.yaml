description: Takes a yes or a no.
parameters:
  type: object
  properties:
    ok: {type: boolean}
  required: [ok]
