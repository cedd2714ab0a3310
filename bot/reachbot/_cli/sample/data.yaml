# What can be asked of Acme's database. For your own, `reach import sql URL` drafts such a file.
entities:
  reps:
    key: id
    label: name                           # the field that names one
    mine: {id: user.rep_id}
    fields: {id: {}, name: {}}            # only these can be seen; {} is the column of that name

  customers:
    key: name
    label: name
    links: {rep: {to: reps, by: rep_id}}  # many to one
    mine: {rep: user.rep_id}              # what "my customers" and "my sales" mean
    fields:
      name: {}
      country: {}
      city: {}
      phone: {}
      credit_limit: {currency: USD, words: [信用额度]}

  products:
    key: id
    label: name
    fields:
      name: {}
      category: {values: {Packaging: [包装], Printing: [打印耗材], Furniture: [家具]}}   # other words for a value
      price: {currency: USD}

  orders:
    key: order_no
    label: number
    time: placed                          # the field that periods apply to
    links: {customer: {to: customers, by: buyer}}
    fields:
      number: {column: order_no, words: [order number, 订单号]}
      placed: {column: created_at, words: [order date]}
      status:
        sql: >-
          CASE state WHEN 'sent' THEN 'shipped' WHEN 'done' THEN 'delivered' WHEN 'void' THEN 'cancelled'
          ELSE 'pending' END
        values: {pending: [unshipped, not shipped, not yet shipped, haven't shipped, 待发货, 未发货, 没发货, 还没发货]}
      region: {column: area}
      late:                               # not sent within three days
        sql: "state IN ('new', 'paid') AND julianday('now') - julianday(created_at) > 3"
        type: boolean
    measures:                             # beside count, which every entity has
      refunds: {sum: refunded, currency: USD}
      valid_orders: {where: "state <> 'void'", words: [有效订单数]}

  lines:
    table: order_lines
    key: [order_no, product_id]
    links: {order: {to: orders, by: order_no}, product: {to: products, by: product_id}}
    measures:                             # like the sales report, these leave cancelled orders out
      sales: {sum: amount, currency: USD, where: [{field: orders.status, op: "!=", value: cancelled}]}
      units: {sum: quantity, where: [{field: orders.status, op: "!=", value: cancelled}]}
      average_order: {ratio: [lines.sales, orders.valid_orders]}

default_measure: lines.sales              # for "top customers" and "orders over $500"
