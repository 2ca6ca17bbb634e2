version: "1.0.0"
title: 库存查询
description: How many units of one product are in stock.
use_when: The user asks whether a product is available.
avoid_when: The state of an order; use order_status.
examples: ["Is S-1 in stock?", "S-2 还有货吗？"]
tags: [read_only, "data_domain:shop"]
parameters:
  type: object
  properties:
    sku_id: {type: string, pattern: "^S-[0-9]{1,12}$", description: Such as S-1.}
  required: [sku_id]
permissions:
  secrets: [SHOP_READ_TOKEN]
  network: ["127.0.0.1:8765"]
