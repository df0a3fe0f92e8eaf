# Two targets of one survey, as in the MMoE paper. Try model.body=mlp and model.body=ple too.
datasets:
  people:
    train: census-income-kdd/train.csv
    test: census-income-kdd/test.csv
    inputs:   # the categories are stored as codes, so they must not be taken for numbers
      "*": category
      age: number
      wage_per_hour: number
      capital_gains: number
      capital_losses: number
      stock_dividends: number
      weeks_worked: number
    exclude: instance_weight
tasks:
  income: {kind: classify, target: income_50k, metric: auc}
  never_married:
    kind: classify
    target: marital_stat
    label_map: {0: false, 1: false, 2: false, 3: false, 4: true, 5: false, 6: false}
    metric: auc
model: {body: mmoe}
