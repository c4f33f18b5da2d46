# The baseline came from:
#   autovi baseline data/homes.csv --y price --prediction predicted \
#     --features area,rooms,city --period day -o baselines/price.yaml
checks:
  price-tonight:
    data: ../exports/tonight.csv
    y: price
    prediction: predicted
    drift: ../baselines/price.yaml
    late_labels: true
    history: ../history/price.json
