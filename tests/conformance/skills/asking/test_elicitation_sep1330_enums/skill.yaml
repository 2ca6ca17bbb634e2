description: Echoes five kinds of choice.
parameters:
  type: object
  properties:
    untitledSingle: {type: string, enum: [option1, option2]}
    titledSingle:
      type: string
      oneOf: [{const: value1, title: First}, {const: value2, title: Second}]
    legacyEnum: {type: string, enum: [opt1, opt2], enumNames: [First, Second]}
    untitledMulti:
      type: array
      items: {type: string, enum: [option1, option2]}
    titledMulti:
      type: array
      items:
        anyOf: [{const: value1, title: First}, {const: value2, title: Second}]
  required: [untitledSingle, titledSingle, legacyEnum, untitledMulti, titledMulti]
