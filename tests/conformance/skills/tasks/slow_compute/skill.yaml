description: Sleep, and then answer.
background: true
timeout: 120
parameters:
  type: object
  properties:
    seconds: {type: number}
    label: {type: string, default: ""}
  required: [seconds]
