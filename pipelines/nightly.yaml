# Cleans what has arrived, loads each file once, and reports revenue per item.
#   dqmap run pipelines/nightly.yaml
# To see a bad night stop the report and raise the alert, add -D landing=../sample_data/bad_landing
params:
  landing: ../sample_data/landing
  zone: ../build/nightly
keep: 90d

steps:
  orders:
    clean:
      input: ${landing}/*.csv
      rules: rules/orders.yaml
      output: ${zone}/orders
      incremental: true

  revenue:
    needs: [orders]
    gates:
      - {metric: orders.repaired, max: 10%}
    sql:
      query: select item, count(*) as orders, sum(amount) as total from orders group by item order by total desc, item
      output: ${zone}/revenue
      format: csv
      mode: overwrite

  show:
    needs: [revenue]
    run: [sh, -c, 'cat "$1"/part-*', show, "${zone}/revenue"]

  alert:
    when: failed
    run: [sh, notify.sh]
