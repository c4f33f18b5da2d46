# The baseline came from:
#   autovi baseline data/homes.csv --y price --prediction predicted \
#     --features area,rooms,city --period day -o baselines/price.yaml
checks:
  price-tonight:
    database: ${WAREHOUSE}  # to try it: python homes.py sales.db, and sqlite:///../sales.db
    sql: select * from sales where day = ${DAY}
    y: price
    prediction: predicted
    drift: ../baselines/price.yaml
    late_labels: true
    history: ../history/price.json
    label: ${DAY}
