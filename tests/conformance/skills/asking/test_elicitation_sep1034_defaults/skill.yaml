description: Has the user look over a profile that is all defaults.
parameters:
  type: object
  properties:
    name: {type: string, default: John Doe}
    age: {type: integer, default: 30}
    score: {type: number, default: 95.5}
    status: {type: string, enum: [active, inactive, pending], default: active}
    verified: {type: boolean, default: true}
