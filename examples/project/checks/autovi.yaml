defaults:
  data: ../data/homes.csv
  alpha: 0.01
checks:
  price-model:
    formula: price ~ area + rooms + city
  price-predictions:
    y: price
    prediction: predicted
    features: [area, rooms, city]
