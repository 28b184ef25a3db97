# Model-labelled: a language model wrote these questions and their SQL, before any was asked.
# They are for an unedited draft of the Classic Models sample database, loaded into SQLite.
questions:
  - question: What were our total sales in 2004?
    sql: SELECT sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) WHERE year(orderDate) = 2004
  - question: Show me monthly revenue for 2004
    sql: SELECT date_trunc('month', orderDate), sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) WHERE year(orderDate) = 2004 GROUP BY 1
  - question: Who are our ten biggest customers by revenue?
    sql: SELECT customerName, sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN customers USING (customerNumber) GROUP BY 1 ORDER BY 2 DESC LIMIT 10
  - question: revenue by product line
    sql: SELECT productLine, sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN products USING (productCode) GROUP BY 1
  - question: just for 2003
    earlier: ["revenue by product line"]
    sql: SELECT productLine, sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN products USING (productCode) WHERE year(orderDate) = 2003 GROUP BY 1
  - question: How did 2004 sales compare with 2003?
    sql: SELECT sum(priceEach * quantityOrdered) FILTER (year(orderDate) = 2004), sum(priceEach * quantityOrdered) FILTER (year(orderDate) = 2003) FROM orderdetails JOIN orders USING (orderNumber)
  - question: What share of revenue comes from the USA?
    sql: SELECT sum(priceEach * quantityOrdered) FILTER (country = 'USA') / sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN customers USING (customerNumber)
  - question: How many orders were cancelled?
    sql: SELECT count(*) FROM orders WHERE status = 'Cancelled'
  - question: Which sales rep brought in the most revenue in 2004?
    sql: SELECT firstName || ' ' || lastName, sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN customers USING (customerNumber) JOIN employees ON salesRepEmployeeNumber = employeeNumber WHERE year(orderDate) = 2004 GROUP BY 1 ORDER BY 2 DESC LIMIT 1
  - question: How much did customers pay us in 2004?
    sql: SELECT sum(amount) FROM payments WHERE year(paymentDate) = 2004
  - question: total payments by year
    sql: SELECT year(paymentDate), sum(amount) FROM payments GROUP BY 1
  - question: What's the average order value?
    sql: SELECT sum(priceEach * quantityOrdered) / count(DISTINCT orderNumber) FROM orderdetails
  - question: Top 5 products by units sold
    sql: SELECT productName, sum(quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN products USING (productCode) GROUP BY 1 ORDER BY 2 DESC LIMIT 5
  - question: How many customers do we have in Norway?
    sql: SELECT count(*) FROM customers WHERE trim(country) = 'Norway'
  - question: Which products have never been ordered?
    sql: SELECT productName FROM products WHERE productCode NOT IN (SELECT productCode FROM orderdetails)
  - question: List the orders that are on hold
    sql: SELECT orderNumber FROM orders WHERE status = 'On Hold'
  - question: sales by office
    sql: SELECT offices.city, sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN customers USING (customerNumber) JOIN employees ON salesRepEmployeeNumber = employeeNumber JOIN offices USING (officeCode) GROUP BY 1
  - question: What is our gross margin in dollars by product line?
    sql: SELECT productLine, sum((priceEach - buyPrice) * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN products USING (productCode) GROUP BY 1
  - question: quarterly orders in 2004
    sql: SELECT date_trunc('quarter', orderDate), count(*) FROM orders WHERE year(orderDate) = 2004 GROUP BY 1
  - question: and for France only?
    earlier: ["quarterly orders in 2004"]
    sql: SELECT date_trunc('quarter', orderDate), count(*) FROM orders JOIN customers USING (customerNumber) WHERE year(orderDate) = 2004 AND country = 'France' GROUP BY 1
  - question: How many orders shipped after their required date?
    sql: SELECT count(*) FROM orders WHERE shippedDate > requiredDate
  - question: How many orders shipped in December 2004?
    sql: SELECT count(*) FROM orders WHERE date_trunc('month', shippedDate) = DATE '2004-12-01'
  - question: Motorcycles vs Planes revenue by year
    sql: SELECT year(orderDate), productLine, sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN products USING (productCode) WHERE productLine IN ('Motorcycles', 'Planes') GROUP BY 1, 2
  - question: How many employees work in the Paris office?
    sql: SELECT count(*) FROM employees JOIN offices USING (officeCode) WHERE city = 'Paris'
  - question: What is the stock on hand worth at cost?
    sql: SELECT sum(quantityInStock * buyPrice) FROM products
  - question: How many customers ordered in 2005?
    sql: SELECT count(DISTINCT customerNumber) FROM orders WHERE year(orderDate) = 2005
  - question: revenue in EMEA in Q1 2005, excluding cancelled orders
    sql: SELECT sum(priceEach * quantityOrdered) FROM orderdetails JOIN orders USING (orderNumber) JOIN customers USING (customerNumber) JOIN employees ON salesRepEmployeeNumber = employeeNumber JOIN offices USING (officeCode) WHERE territory = 'EMEA' AND status <> 'Cancelled' AND date_trunc('quarter', orderDate) = DATE '2005-01-01'
  - question: How are we doing?
    sql: null
  - question: What did we spend on marketing last year?
    sql: null
  - question: What will revenue be in 2006?
    sql: null
