description: Echoes a contact.
# The scenario's schema also has an allOf at the top level, which would hold the skill back.
parameters:
  $schema: https://json-schema.org/draft/2020-12/schema
  type: object
  $defs:
    address:
      $anchor: address
      type: object
      properties:
        street: {type: string}
        city: {type: string}
  properties:
    name: {type: string}
    address: {$ref: "#/$defs/address"}
    contactMethod: {type: string, enum: [phone, email]}
    phone: {type: string}
    email: {type: string}
  if:
    properties:
      contactMethod: {const: phone}
    required: [contactMethod]
  then: {required: [phone]}
  else: {required: [email]}
  additionalProperties: false
