# A model of defog-data's car_dealership database.
entities:
  cars:
    key: id
    fields: {id: {}, make: {}, model: {}, year: {}, color: {}, vin_number: {}, engine_type: {}, transmission: {}, cost: {}}
  salespersons:
    key: id
    label: name
    fields:
      name: {sql: "first_name || ' ' || last_name"}
      id: {}
      first_name: {}
      last_name: {}
      email: {}
      phone: {}
      hire_date: {}
      termination_date: {}
  customers:
    key: id
    label: name
    fields:
      name: {sql: "first_name || ' ' || last_name"}
      id: {}
      first_name: {}
      last_name: {}
      email: {}
      phone: {}
      city: {}
      state: {}
  sales:
    key: id
    time: sale_date
    links:
      car: {to: cars, by: car_id}
      salesperson: {to: salespersons, by: salesperson_id}
      customer: {to: customers, by: customer_id}
    fields: {sale_date: {}, sale_price: {currency: USD}}
    measures: {revenue: {sum: sale_price, currency: USD}}
  inventory_snapshots:
    key: id
    time: snapshot_date
    links: {car: {to: cars, by: car_id}}
    fields: {snapshot_date: {}, is_in_inventory: {}}
  payments_received:
    key: id
    time: payment_date
    links: {sale: {to: sales, by: sale_id}}
    fields: {payment_date: {}, payment_amount: {}, payment_method: {}}
    measures: {amount_received: {sum: payment_amount, currency: USD}}
  payments_made:
    key: id
    time: payment_date
    fields: {vendor_name: {}, payment_date: {}, payment_amount: {}, payment_method: {}, invoice_date: {}, due_date: {}}
    measures: {amount_paid: {sum: payment_amount, currency: USD}}
default_measure: sales.revenue
