# These questions and their SQL are model-written.
- say: ["what were total sales last month?"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30'"
  ordered: false
- say: ["sales ytd"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["hey, how much did we sell yesterday"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date = '1998-05-05'"
  ordered: false
- say: ["Q3 1997 revenue please"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-07-01' AND '1997-09-30'"
  ordered: false
- say: ["how much freight did we have in total in 1997"]
  sql: "SELECT sum(o.freight::numeric) FROM orders o WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["how many units of chai did we sell last year"]
  sql: "SELECT sum(d.quantity) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE p.product_name = 'Chai' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["total sales between March 10 and March 20, 1998"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-03-10' AND '1998-03-20'"
  ordered: false
- say: ["how many orders came in last week"]
  sql: "SELECT count(*) FROM orders o WHERE o.order_date BETWEEN '1998-04-27' AND '1998-05-03'"
  ordered: false
- say: ["number of customers in brazil"]
  sql: "SELECT count(*) FROM customers WHERE country = 'Brazil'"
  ordered: false
- say: ["How many orders haven't shipped yet?"]
  sql: "SELECT count(*) FROM orders o WHERE o.shipped_date IS NULL"
  ordered: false
- say: ["how many different customers ordered in april?"]
  sql: "SELECT count(DISTINCT o.customer_id) FROM orders o WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30'"
  ordered: false
- say: ["how many of our products are discontinued"]
  sql: "SELECT count(*) FROM products WHERE discontinued = 1"
  ordered: false
- say: ["1997 late orders, how many?"]
  sql: "SELECT count(*) FROM orders o WHERE o.shipped_date > o.required_date AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["whats our average order value this year"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) / count(DISTINCT o.order_id) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["avg freight per order by shipper"]
  sql: "SELECT h.company_name, avg(o.freight::numeric) FROM orders o JOIN shippers h ON h.shipper_id = o.ship_via GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["Average order value for German customers in 1997?"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) / count(DISTINCT o.order_id) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'Germany' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["average list price of the products in each category"]
  sql: "SELECT g.category_name, avg(p.unit_price::numeric) FROM products p JOIN categories g USING (category_id) GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["what share of 1997 sales came from the USA?"]
  sql: "SELECT 100.0 * sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE c.country = 'USA') / sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["each category's share of sales this year"]
  sql: "SELECT g.category_name, 100.0 * sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) / sum(sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric))) OVER () FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["what percent of all orders went with speedy express"]
  sql: "SELECT 100.0 * count(*) FILTER (WHERE h.company_name = 'Speedy Express') / count(*) FROM orders o JOIN shippers h ON h.shipper_id = o.ship_via"
  ordered: false
- say: ["beverages as a % of total sales last quarter"]
  sql: "SELECT 100.0 * sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE g.category_name = 'Beverages') / sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-03-31'"
  ordered: false
- say: ["sales by country 1997"]
  sql: "SELECT c.country, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["Could you break down last month's revenue by category for me?"]
  sql: "SELECT g.category_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["orders per employee this year, how many each"]
  sql: "SELECT e.last_name, count(*) FROM orders o JOIN employees e ON e.employee_id = o.employee_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["by supplier, seafood sales"]
  sql: "SELECT s.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id JOIN suppliers s ON s.supplier_id = p.supplier_id WHERE g.category_name = 'Seafood' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["customer count by country"]
  sql: "SELECT country, count(*) FROM customers GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["how many late orders does each shipper have"]
  sql: "SELECT h.company_name, count(*) FROM orders o JOIN shippers h ON h.shipper_id = o.ship_via WHERE o.shipped_date > o.required_date GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["rank the employees by Q1 1998 sales, highest first"]
  sql: "SELECT e.last_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN employees e ON e.employee_id = o.employee_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-03-31' GROUP BY 1 ORDER BY 2 DESC"
  ordered: true
- say: ["monthly sales for 1997"]
  sql: "SELECT date_trunc('month', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["daily order count this week"]
  sql: "SELECT o.order_date, count(*) FROM orders o WHERE o.order_date BETWEEN '1998-05-04' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["show revenue per quarter last year"]
  sql: "SELECT date_trunc('quarter', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["ernst handel sales year by year"]
  sql: "SELECT date_trunc('year', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Ernst Handel' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["weekly sales since april 6"]
  sql: "SELECT date_trunc('week', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-04-06' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["number of orders from France by month this yr"]
  sql: "SELECT date_trunc('month', o.order_date)::date, count(*) FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'France' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["top 5 customers"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
  ordered: true
- say: ["Give me our ten best selling products of 1997 by revenue"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
  ordered: true
- say: ["bottom 3 countries by sales last year"]
  sql: "SELECT c.country, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 2 ASC LIMIT 3"
  ordered: true
- say: ["top 5 products by units sold this year"]
  sql: "SELECT p.product_name, sum(d.quantity) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
  ordered: true
- say: ["who are the top 3 custmers in the UK"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'UK' GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
  ordered: true
- say: ["which 3 customers placed the most orders"]
  sql: "SELECT c.company_name, count(*) FROM orders o JOIN customers c ON c.customer_id = o.customer_id GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
  ordered: true
- say: ["5 products with the lowest sales, all time"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id GROUP BY 1 ORDER BY 2 ASC LIMIT 5"
  ordered: true
- say: ["suppliers top 4 by revenue 1998"]
  sql: "SELECT s.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN suppliers s ON s.supplier_id = p.supplier_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 DESC LIMIT 4"
  ordered: true
- say: ["what's the biggest order we've ever had?"]
  sql: "SELECT o.order_id FROM orders o JOIN order_details d ON d.order_id = o.order_id GROUP BY 1 ORDER BY sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) DESC LIMIT 1"
  ordered: false
- say: ["which sales rep brought in the most revenue last month"]
  sql: "SELECT e.last_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN employees e ON e.employee_id = o.employee_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
  ordered: false
- say: ["which month of 1997 had the highest sales"]
  sql: "SELECT date_trunc('month', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
  ordered: false
- say: ["most expensive product in the catalog?"]
  sql: "SELECT product_name FROM products ORDER BY unit_price DESC LIMIT 1"
  ordered: false
- say: ["latest 3 orders from hungry owl, newest first"]
  sql: "SELECT o.order_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Hungry Owl All-Night Grocers' ORDER BY o.order_date DESC LIMIT 3"
  ordered: true
- say: ["how much did koniglich essen spend with us in 1997"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Königlich Essen' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["cote de blaye sales this year"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE p.product_name = 'Côte de Blaye' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["save a lot - how many orders this year?"]
  sql: "SELECT count(*) FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Save-a-lot Markets' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["Margaret's sales in March"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN employees e ON e.employee_id = o.employee_id WHERE e.last_name = 'Peacock' AND o.order_date BETWEEN '1998-03-01' AND '1998-03-31'"
  ordered: false
- say: ["how many orders were shipped to venezuela in total"]
  sql: "SELECT count(*) FROM orders o WHERE o.ship_country = 'Venezuela'"
  ordered: false
- say: ["total revenue from camembert pierot"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE p.product_name = 'Camembert Pierrot'"
  ordered: false
- say: ["dairy sales in sweden and denmark combined, 1997"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id JOIN customers c ON c.customer_id = o.customer_id WHERE g.category_name = 'Dairy Products' AND c.country IN ('Sweden', 'Denmark') AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["federal shipping freight total, last quarter"]
  sql: "SELECT sum(o.freight::numeric) FROM orders o JOIN shippers h ON h.shipper_id = o.ship_via WHERE h.company_name = 'Federal Shipping' AND o.order_date BETWEEN '1998-01-01' AND '1998-03-31'"
  ordered: false
- say: ["which customers spent more than $20,000 in 1997?"]
  sql: "SELECT c.company_name FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 HAVING sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) > 20000 ORDER BY 1"
  ordered: false
- say: ["products with less than 10 units in stock"]
  sql: "SELECT product_name FROM products WHERE units_in_stock < 10 ORDER BY 1"
  ordered: false
- say: ["how many orders had freight over 500"]
  sql: "SELECT count(*) FROM orders o WHERE o.freight > 500"
  ordered: false
- say: ["list customers with at least 15 orders"]
  sql: "SELECT c.company_name FROM orders o JOIN customers c ON c.customer_id = o.customer_id GROUP BY 1 HAVING count(*) >= 15 ORDER BY 1"
  ordered: false
- say: ["sales this year excluding the US"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country <> 'USA' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["top 5 products in 1997, leave out beverages"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE g.category_name <> 'Beverages' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
  ordered: true
- say: ["Germany sales last year without QUICK-Stop"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'Germany' AND c.company_name <> 'QUICK-Stop' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["how many orders last month, not counting Fuller's"]
  sql: "SELECT count(*) FROM orders o JOIN employees e ON e.employee_id = o.employee_id WHERE e.last_name <> 'Fuller' AND o.order_date BETWEEN '1998-04-01' AND '1998-04-30'"
  ordered: false
- say: ["sales this month vs last month"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-05-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id"
  ordered: false
- say: ["How are sales this year compared to last year?"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1997-01-01' AND '1997-05-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id"
  ordered: false
- say: ["number of orders this month against the same period last year"]
  sql: "SELECT count(*) FILTER (WHERE o.order_date BETWEEN '1998-05-01' AND '1998-05-06'), count(*) FILTER (WHERE o.order_date BETWEEN '1997-05-01' AND '1997-05-06') FROM orders o"
  ordered: false
- say: ["compare april 1998 revenue with march 1998"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-03-01' AND '1998-03-31') FROM orders o JOIN order_details d ON d.order_id = o.order_id"
  ordered: false
- say: ["seafood sales, this year v last"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1997-01-01' AND '1997-05-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE g.category_name = 'Seafood'"
  ordered: false
- say: ["show me this year's late orders"]
  sql: "SELECT o.order_id FROM orders o WHERE o.shipped_date > o.required_date AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06' ORDER BY 1"
  ordered: false
- say: ["orders over $10k"]
  sql: "SELECT o.order_id FROM orders o JOIN order_details d ON d.order_id = o.order_id GROUP BY 1 HAVING sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) > 10000 ORDER BY 1"
  ordered: false
- say: ["what was alfreds last order"]
  sql: "SELECT o.order_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Alfreds Futterkiste' ORDER BY o.order_date DESC LIMIT 1"
  ordered: false
- say: ["customers with no orders since March 1"]
  sql: "SELECT c.company_name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id AND o.order_date >= '1998-03-01') ORDER BY 1"
  ordered: false
- say: ["pull up all the Rattlesnake Canyon orders from 1998 pls"]
  sql: "SELECT o.order_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Rattlesnake Canyon Grocery' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06' ORDER BY 1"
  ordered: false
- say: ["any orders from april still not shipped? list them"]
  sql: "SELECT o.order_id FROM orders o WHERE o.shipped_date IS NULL AND o.order_date BETWEEN '1998-04-01' AND '1998-04-30' ORDER BY 1"
  ordered: false
- say: ["which customers have never placed an order"]
  sql: "SELECT c.company_name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id) ORDER BY 1"
  ordered: false
- say: ["what products do we get from tokyo traders"]
  sql: "SELECT p.product_name FROM products p JOIN suppliers s USING (supplier_id) WHERE s.company_name = 'Tokyo Traders' ORDER BY 1"
  ordered: false
- say: ["list last month's orders above 5000 dollars"]
  sql: "SELECT o.order_id FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' GROUP BY 1 HAVING sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) > 5000 ORDER BY 1"
  ordered: false
- say: ["who are our customers in Spain?"]
  sql: "SELECT company_name FROM customers WHERE country = 'Spain' ORDER BY 1"
  ordered: false
- say: ["which of Davolio's orders shipped late"]
  sql: "SELECT o.order_id FROM orders o JOIN employees e ON e.employee_id = o.employee_id WHERE o.shipped_date > o.required_date AND e.last_name = 'Davolio' ORDER BY 1"
  ordered: false
- say: ["todays orders"]
  sql: "SELECT o.order_id FROM orders o WHERE o.order_date = '1998-05-06' ORDER BY 1"
  ordered: false
- say: ["sales by category in 1997", "just Germany"]
  sql: "SELECT g.category_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' AND c.country = 'Germany' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["how much did we sell last week?", "by product"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE o.order_date BETWEEN '1998-04-27' AND '1998-05-03' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["how many orders did we get in 1996", "and last year?"]
  sql: "SELECT count(*) FROM orders o WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["top 10 customers this year", "only the top 3"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
  ordered: true
- say: ["revenue from France in 1997", "what about brazil"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'Brazil' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["confections sales this year", "can you split that by month"]
  sql: "SELECT date_trunc('month', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE g.category_name = 'Confections' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["list late orders", "only the ones from 1996"]
  sql: "SELECT o.order_id FROM orders o WHERE o.shipped_date > o.required_date AND o.order_date BETWEEN '1996-01-01' AND '1996-12-31' ORDER BY 1"
  ordered: false
- say: ["top 5 countries by sales", "without the USA"]
  sql: "SELECT c.country, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country <> 'USA' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
  ordered: true
- say: ["sales by employee last month", "number of orders instead"]
  sql: "SELECT e.last_name, count(*) FROM orders o JOIN employees e ON e.employee_id = o.employee_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["beverage sales this month", "vs last month?"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-05-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE g.category_name = 'Beverages'"
  ordered: false
- say: ["orders over $8000 in 1997", "make that 10000"]
  sql: "SELECT o.order_id FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 HAVING sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) > 10000 ORDER BY 1"
  ordered: false
- say: ["sales last quarter", "by customer", "just mexico"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-03-31' AND c.country = 'Mexico' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["last order from berglunds", "and for Bon app?"]
  sql: "SELECT o.order_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Bon app''' ORDER BY o.order_date DESC LIMIT 1"
  ordered: false
- say: ["what will sales be next quarter?"]
  sql: null
  ordered: false
- say: ["profit margin by category last year"]
  sql: null
  ordered: false
- say: ["why did sales drop in june 97"]
  sql: null
  ordered: false
- say: ["how many orders were returned last month"]
  sql: null
  ordered: false
- say: ["which customers have unpaid invoices"]
  sql: null
  ordered: false
- say: ["how much did the customer Comidas order in 1997"]
  sql: null
  ordered: false
- say: ["how many units of that chef anton product did we sell in 1997?"]
  sql: null
  ordered: false
- say: ["上个季度的销售额是多少"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-03-31'"
  ordered: false
- say: ["这周到现在卖了多少钱？"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-05-04' AND '1998-05-06'"
  ordered: false
- say: ["帮我查下去年12月运费一共多少"]
  sql: "SELECT sum(o.freight::numeric) FROM orders o WHERE o.order_date BETWEEN '1997-12-01' AND '1997-12-31'"
  ordered: false
- say: ["本月有多少订单"]
  sql: "SELECT count(*) FROM orders o WHERE o.order_date BETWEEN '1998-05-01' AND '1998-05-06'"
  ordered: false
- say: ["我们在法国有几个客户？"]
  sql: "SELECT count(*) FROM customers WHERE country = 'France'"
  ordered: false
- say: ["一共有多少家供应商"]
  sql: "SELECT count(*) FROM suppliers"
  ordered: false
- say: ["去年平均每单金额多少"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) / count(DISTINCT o.order_id) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["发往巴西的订单平均运费是多少"]
  sql: "SELECT avg(o.freight::numeric) FROM orders o WHERE o.ship_country = 'Brazil'"
  ordered: false
- say: ["今年德国的销售额占比多少"]
  sql: "SELECT 100.0 * sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE c.country = 'Germany') / sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["1997年各物流公司的订单数占比"]
  sql: "SELECT h.company_name, 100.0 * count(*) / sum(count(*)) OVER () FROM orders o JOIN shippers h ON h.shipper_id = o.ship_via WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["今年各国销售额"]
  sql: "SELECT c.country, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["按员工统计一下去年的订单数"]
  sql: "SELECT e.last_name, count(*) FROM orders o JOIN employees e ON e.employee_id = o.employee_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["上个月每个品类的销量是多少件"]
  sql: "SELECT g.category_name, sum(d.quantity) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["今年每个月的销售额给我看看"]
  sql: "SELECT date_trunc('month', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["97年订单数 按季度"]
  sql: "SELECT date_trunc('quarter', o.order_date)::date, count(*) FROM orders o WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["上周每天的销售额"]
  sql: "SELECT o.order_date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-04-27' AND '1998-05-03' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["去年销售额前十的客户"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
  ordered: true
- say: ["上月销售额最高的5个产品是哪些"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
  ordered: true
- say: ["今年销售额最低的三个员工"]
  sql: "SELECT e.last_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN employees e ON e.employee_id = o.employee_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 ASC LIMIT 3"
  ordered: true
- say: ["美国客户 top3"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'USA' GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
  ordered: true
- say: ["1997年金额最大的一笔订单是哪个"]
  sql: "SELECT o.order_id FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' GROUP BY 1 ORDER BY sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) DESC LIMIT 1"
  ordered: false
- say: ["哪个类别今年销售额最高？"]
  sql: "SELECT g.category_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 DESC LIMIT 1"
  ordered: false
- say: ["frankenversand去年买了多少钱的货"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Frankenversand' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["Thuringer Rostbratwurst 今年卖了多少件"]
  sql: "SELECT sum(d.quantity) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE p.product_name = 'Thüringer Rostbratwurst' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06'"
  ordered: false
- say: ["Leverling 4月份接了几单"]
  sql: "SELECT count(*) FROM orders o JOIN employees e ON e.employee_id = o.employee_id WHERE e.last_name = 'Leverling' AND o.order_date BETWEEN '1998-04-01' AND '1998-04-30'"
  ordered: false
- say: ["今年销售额超过2万的客户有哪些"]
  sql: "SELECT c.company_name FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 HAVING sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) > 20000 ORDER BY 1"
  ordered: false
- say: ["单价高于50的产品列一下"]
  sql: "SELECT product_name FROM products WHERE unit_price > 50 ORDER BY 1"
  ordered: false
- say: ["除了美国和德国，去年销售额总共多少"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country NOT IN ('USA', 'Germany') AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["不算Ernst Handel，今年前五大客户是谁"]
  sql: "SELECT c.company_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name <> 'Ernst Handel' AND o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"
  ordered: true
- say: ["这个月销售额跟上个月比怎么样"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-05-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id"
  ordered: false
- say: ["本月销售额同比"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-05-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1997-05-01' AND '1997-05-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id"
  ordered: false
- say: ["英国今年的销售额和去年同期对比一下"]
  sql: "SELECT sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06'), sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FILTER (WHERE o.order_date BETWEEN '1997-01-01' AND '1997-05-06') FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'UK'"
  ordered: false
- say: ["去年有哪些订单发货晚了"]
  sql: "SELECT o.order_id FROM orders o WHERE o.shipped_date > o.required_date AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31' ORDER BY 1"
  ordered: false
- say: ["列出今年金额超过8000美元的订单"]
  sql: "SELECT o.order_id FROM orders o JOIN order_details d ON d.order_id = o.order_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 HAVING sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) > 8000 ORDER BY 1"
  ordered: false
- say: ["Around the Horn最近一次的订单"]
  sql: "SELECT o.order_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.company_name = 'Around the Horn' ORDER BY o.order_date DESC LIMIT 1"
  ordered: false
- say: ["哪些客户2月1号以来没下过单？"]
  sql: "SELECT c.company_name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = c.customer_id AND o.order_date >= '1998-02-01') ORDER BY 1"
  ordered: false
- say: ["还没发货的定单有哪些"]
  sql: "SELECT o.order_id FROM orders o WHERE o.shipped_date IS NULL ORDER BY 1"
  ordered: false
- say: ["日本的供应商都有谁"]
  sql: "SELECT company_name FROM suppliers WHERE country = 'Japan' ORDER BY 1"
  ordered: false
- say: ["麻烦把加拿大客户3月份的订单列出来，谢谢"]
  sql: "SELECT o.order_id FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'Canada' AND o.order_date BETWEEN '1998-03-01' AND '1998-03-31' ORDER BY 1"
  ordered: false
- say: ["库存为0的产品"]
  sql: "SELECT product_name FROM products WHERE units_in_stock = 0 ORDER BY 1"
  ordered: false
- say: ["去年每月销售额", "只看法国"]
  sql: "SELECT date_trunc('month', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' AND c.country = 'France' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["White Clover今年的销售额", "按产品分"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' AND c.company_name = 'White Clover Markets' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["1996年各类别销售额", "那今年呢？"]
  sql: "SELECT g.category_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["今年销售额前10的产品", "只要前三"]
  sql: "SELECT p.product_name, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id WHERE o.order_date BETWEEN '1998-01-01' AND '1998-05-06' GROUP BY 1 ORDER BY 2 DESC LIMIT 3"
  ordered: true
- say: ["奥地利去年有多少订单", "瑞典呢"]
  sql: "SELECT count(*) FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.country = 'Sweden' AND o.order_date BETWEEN '1997-01-01' AND '1997-12-31'"
  ordered: false
- say: ["上个月各国的销售额", "去掉美国"]
  sql: "SELECT c.country, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.order_date BETWEEN '1998-04-01' AND '1998-04-30' AND c.country <> 'USA' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["Seafood去年的销售额", "按季度看", "换成Condiments"]
  sql: "SELECT date_trunc('quarter', o.order_date)::date, sum(d.unit_price::numeric * d.quantity * (1 - d.discount::numeric)) FROM orders o JOIN order_details d ON d.order_id = o.order_id JOIN products p ON p.product_id = d.product_id JOIN categories g ON g.category_id = p.category_id WHERE o.order_date BETWEEN '1997-01-01' AND '1997-12-31' AND g.category_name = 'Condiments' GROUP BY 1 ORDER BY 1"
  ordered: false
- say: ["预测一下下个月能有多少订单"]
  sql: null
  ordered: false
- say: ["去年哪个产品利润最高"]
  sql: null
  ordered: false
- say: ["Delikatessen那家客户今年下了几单"]
  sql: null
  ordered: false
