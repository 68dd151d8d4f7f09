# The paper as published (Yu et al., KDD 2020). It states every setting of the recipe, so that it does not
# follow the default. The paper tunes rates, penalties and sizes for each data set (`tdar tune` does the same);
# the values here are points of its grids.
recipe: paper
repeats: false
refit: false
control: false
target: {low_ratings: liked}  # every review is a positive
source: {low_ratings: liked}
split: {method: random, validation: 0.1, test: 0.1}
text:
  vectors: word2vec-google-news-300
  dimensions: 64  # only with `--vectors learned`
  documents: bags  # likewise
  max_vocabulary: 50000
  max_words: 200  # the paper sets no cap; its authors' code keeps 200
training:
  batch_size: 1024
  epochs: 200
  patience: 10
  monitor: f1@2
  negatives: 1
  source_steps: null
  validation_users: null
  mixed_precision: false
tmn: {factors: 32, rate: 0.01, penalty: 0.001}
tcf: {factors: 64, interaction: inner, rate: 0.01, penalty: 0.01}
tdar:
  source_rate: 0.01
  source_penalty: 0.01
  target_rate: 0.01
  target_penalty: 0.01
  classifier_rate: 0.001
  adversarial_rate: 0.001
  joint_text: false
