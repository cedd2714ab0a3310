# A model of Northwind (github.com/pthom/northwind_psql).
entities:
  customers:
    key: customer_id
    label: name
    fields:
      name: {column: company_name}
      contact: {column: contact_name}
      contact_title: {}
      city: {}
      country: {}
      region: {}
      phone: {}
      fax: {}
      address: {}
  employees:
    key: employee_id
    label: name
    links: {manager: {to: employees, by: reports_to}}
    fields:
      name: {sql: "first_name || ' ' || last_name"}
      title: {}
      city: {}
      country: {}
      hire_date: {}
      birth_date: {}
  shippers:
    key: shipper_id
    label: name
    fields: {name: {column: company_name}, phone: {}}
  suppliers:
    key: supplier_id
    label: name
    fields: {name: {column: company_name}, contact: {column: contact_name}, city: {}, country: {}, phone: {}}
  categories:
    key: category_id
    label: name
    fields:
      name:
        column: category_name
        values: {Beverages: [drinks, 饮料, 饮品], Condiments: [调味品, 调料], Confections: [sweets, 糖果, 甜点, 点心],
                 Dairy Products: [乳制品, 奶制品], Grains/Cereals: [谷物, 谷类], Meat/Poultry: [肉类, 肉禽],
                 Produce: [农产品], Seafood: [海鲜, 海产品]}
  products:
    key: product_id
    label: name
    links: {category: {to: categories, by: category_id}, supplier: {to: suppliers, by: supplier_id}}
    fields:
      name: {column: product_name}
      price: {column: unit_price, currency: USD}
      stock: {column: units_in_stock}
      on_order: {column: units_on_order}
      reorder_level: {}
      discontinued: {type: boolean}
  orders:
    key: order_id
    time: order_date
    links:
      customer: {to: customers, by: customer_id}
      employee: {to: employees, by: employee_id}
      shipper: {to: shippers, by: ship_via}
    fields:
      order_date: {}
      required_date: {}
      shipped_date: {}
      late: {sql: "shipped_date > required_date", type: boolean}
      freight: {currency: USD}
      ship_city: {}
      ship_country: {}
    measures:
      freight: {sum: freight, currency: USD}
  lines:
    table: order_details
    key: [order_id, product_id]
    links: {order: {to: orders, by: order_id}, product: {to: products, by: product_id}}
    fields: {quantity: {}, discount: {}}
    measures:
      sales: {sum: "unit_price * quantity * (1 - discount)", currency: USD}
      units: {sum: quantity}
      average_order: {ratio: [lines.sales, orders.count], words: [average order value]}
default_measure: lines.sales
