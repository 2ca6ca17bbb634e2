description: Echoes a message and its sender.
parameters:
  type: object
  properties:
    message: {type: string}
    username: {type: string}
    email: {type: string, format: email}
  required: [message, username, email]
