# The paper's stages on rows that are read, split and refitted as the default does it. `recipe=paper` and
# `interaction=` start from here.
recipe: paper
refit: true
control: true
text: {vectors: learned, documents: reviews, max_words: 600}
training:
  batch_size: 1024
  epochs: 200
  patience: 10
  monitor: ndcg@10
  negatives: 1
  source_steps: 1000
  validation_users: 2000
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
