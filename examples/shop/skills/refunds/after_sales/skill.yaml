version: "1.0.0"
title: 售后处理
description: Handle a complaint about one order. If that has been paid, it requests a refund and tells the customer.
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
  - {id: kind, skill: case_kind, with: {state: "${steps.order.state}"}}
  # refund_request is tagged destructive, so the user is asked first. In team.toml, a large one also waits for finance.
  - id: refund
    skill: refund_request
    when: "${steps.kind != 'none'}"
    with: {order_id: "${input.order_id}", reason: "${input.reason}", amount: "${steps.order.total}"}
  - id: notice
    skill: notify_customer
    when: "${steps.refund}"
    with: {order_id: "${input.order_id}", text: "Your ${steps.kind} is accepted, and ${steps.refund.amount} is on its way."}
output:
  order: "${steps.order}"
  kind: "${steps.kind}"
  refund: "${steps.refund}"
  note: "${steps.refund && 'A refund has been requested.' || 'The order is unpaid, so there is nothing to refund.'}"
