// Spins in leaf, under middle and outer.
function leaf(state) {
  for (let round = 0; round < 1000000; round++) state = Math.imul(state, 31) ^ round;
  return state;
}

function middle(state) {
  return leaf(state) + 1;
}

function outer() {
  for (let state = 1, round = 0; round < 800; round++) state = middle(state);
}

outer();
