recipe: ranker
seed: 0
repeats: true
refit: false
control: true
test_users: 20000
target:
  user_column: null
  item_column: null
  text_column: null
  rating_column: null
  time_column: null
  quantity_column: null
  event_column: null
  events: null
  encoding: utf-8
  date_order: null
  min_rating: null
  low_ratings: seen
  k_core: 0
  thin_to: null
source:
  user_column: null
  item_column: null
  text_column: null
  rating_column: null
  time_column: null
  quantity_column: null
  event_column: null
  events: null
  encoding: utf-8
  date_order: null
  min_rating: null
  low_ratings: seen
  k_core: 0
  thin_to: null
split:
  method: auto
  validation: 0.1
  test: 0.1
text:
  vectors: learned
  max_vocabulary: 50000
  max_words: 20
training:
  batch_size: 64
  epochs: 3
  validation_users: 1000
  mixed_precision: false
ranker:
  encoder: none
  without: []
  folds: 3
  examples: 300
  units: 4
  penalty: 45.0
  focus: 0.3
  rate: 0.025
  steps: 8
