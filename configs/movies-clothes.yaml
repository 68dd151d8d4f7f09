# A pair from table 1 of the paper, for `tdar reproduce`. `published` holds its interactions, users and items.
source: {name: Movies, file: "amazon:Movies_and_TV", published: [1697532, 123960, 50052]}
target: {name: Clothes, file: "amazon:Clothing_Shoes_and_Jewelry", published: [89176, 35669, 21554]}
settings:
  source.k_core: 30  # as the paper's text says; table 1 counts the 5-core
  target.k_core: 5
  target.thin_to: 89176
