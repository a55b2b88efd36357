# Judges the data files of a repository on each change. It publishes nothing.
#   dqmap run pipelines/ci.yaml --fail-on warn
steps:
  prices:
    check: {input: ../sample_data/price_list.csv, rules: rules/price_list.yaml}

  orders:
    needs: [prices]
    check: {input: [../sample_data/landing/north_*.csv, ../sample_data/landing/south_*.csv], rules: rules/orders.yaml}
    gates:
      - {metric: distinct(item), max: 100%, of: prices.rows} # no more items are sold than have a price
