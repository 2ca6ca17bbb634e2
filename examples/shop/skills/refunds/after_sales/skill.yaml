version: "1.0.0"
title: 售后处理
description: Handle a complaint about one order. It looks the order up and, if that has been paid, requests a refund.
use_when: The user is unhappy with an order and it is not known yet whether there is anything to pay back.
avoid_when: Only the state is wanted; use order_status. Never guess an order id; ask.
examples: ["Order A-1001 arrived broken.", "订单 A-1002 不想要了"]
tags: ["data_domain:shop"]
durable: true
parameters:
  type: object
  properties:
    order_id: {type: string, pattern: "^A-[0-9]{1,12}$", description: Such as A-1001.}
    reason: {type: string, minLength: 1, maxLength: 500, description: "What is wrong, in the user's words."}
  required: [order_id, reason]
steps:
  - {id: order, skill: order_status, with: {order_id: "${input.order_id}"}}
  # refund_request is tagged destructive, so the user is asked first.
  - id: refund
    skill: refund_request
    when: "${steps.order.state != 'unpaid'}"
    with: {order_id: "${input.order_id}", reason: "${input.reason}"}
output:
  order: "${steps.order}"
  refund: "${steps.refund}"
  note: "${steps.refund && 'A refund has been requested.' || 'The order is unpaid, so there is nothing to refund.'}"
