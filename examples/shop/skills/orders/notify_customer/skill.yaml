version: "1.0.0"
title: 通知顾客
description: Send a short message to the customer who placed an order.
use_when: The user wants a customer to be told something.
avoid_when: A refund is to be made too; use after_sales, which tells the customer itself.
examples: ["Tell the buyer of A-1001 that we are sorry.", "通知 A-1002 的顾客明天发货"]
tags: [idempotent, "data_domain:shop"]
parameters:
  type: object
  properties:
    order_id: {type: string, pattern: "^A-[0-9]{1,12}$", description: Such as A-1001.}
    text: {type: string, minLength: 1, maxLength: 500, description: The message.}
  required: [order_id, text]
permissions:
  secrets: [SHOP_REFUND_TOKEN]
  network: ["127.0.0.1:8765"]
