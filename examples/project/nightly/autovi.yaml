# The baseline came from:
#   autovi baseline data/homes.csv --y price --prediction predicted \
#     --features area,rooms,city -o baselines/price.yaml
checks:
  price-tonight:
    data: ../exports/tonight.csv
    y: price
    prediction: predicted
    drift: ../baselines/price.yaml
