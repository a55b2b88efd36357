# dqmap clean sample_data/customers.csv -r rules/customers.yaml -o build/customers
input:
  nulls: ["", N/A]
columns:
  customer_id: {type: int, required: true, unique: true, aliases: [Customer No]}
  name: {repair: [trim], required: true, mask: {keep_first: 1}}
  email: {repair: [trim, lower], is: email, on_fail: clear, mask: redact}
  phone: {pattern: '\d{10}', mask: {keep_first: 2, keep_last: 2}, reason: BAD_CONTACT}
  country: {repair: [trim, upper], in: [IN, DE, NO, US]}
  joined: {type: date, format: "%d/%m/%Y", required: true}
  balance: {type: decimal, scale: 2, repair: [money], default: 0}
  email_domain: {sensitive: false}
compute:
  email_domain: nullif(split_part(email, '@', 2), '')
checks:
  JOINS_IN_FUTURE: joined <= current_date
gates:
  - {metric: rejected, max: 25%} # the sample is small, and dirty on purpose
  - {metric: email.is, max: 20%}
tests:
  - name: contact details are masked
    row: {customer_id: 1, name: Sample One, email: " One@Example.com", phone: 5550100001, joined: 04/03/2024}
    expect: {email: "***", email_domain: example.com, phone: "55******01", joined: 2024-03-04, balance: 0}
  - name: a bad address is cleared, and the customer stays
    row: {customer_id: 2, name: Sample Two, email: two.example.com, joined: 04/03/2024}
    expect: {email: }
    fails: [email.is]
  - row: {customer_id: 3, name: Sample Three, joined: 02/01/2025}
    now: 2025-01-01 12:00
    reason: JOINS_IN_FUTURE
