// A spiking network with one hidden layer, and its training. It knows nothing of the page.
// The neurons' equations and gradients are printed from Python. Only the dense layers, the loss
// and the optimiser are written here, and a test holds them to torch's.

/** A seeded source of numbers from 0 to 1: a counter, scrambled by multiplying and shifting. */
export function seeded(seed) {
  let counter = Math.imul(seed, 0x2545f491);
  return () => {
    counter = (counter + 0x9e3779b9) | 0;
    let bits = Math.imul(counter ^ (counter >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
}

function normal(random) {
  return Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
}

function rows(count, length) {
  return Array.from({ length: count }, () => new Float64Array(length));
}

/** Numbers that learn, by Adam with torch's defaults. */
class Parameter {
  constructor(size) {
    [this.values, this.gradient, this.mean, this.square] = rows(4, size);
    this.updates = 0;
  }

  update(rate) {
    const { values, gradient, mean, square } = this;
    this.updates += 1;
    const [meanScale, squareScale] = [1 - 0.9 ** this.updates, 1 - 0.999 ** this.updates];
    for (let k = 0; k < values.length; k++) {
      mean[k] = 0.9 * mean[k] + 0.1 * gradient[k];
      square[k] = 0.999 * square[k] + 0.001 * gradient[k] * gradient[k];
      values[k] -= (rate * mean[k]) / meanScale / (Math.sqrt(square[k] / squareScale) + 1e-8);
    }
    gradient.fill(0);
  }
}

/** A dense synapse and its neurons, for one sample. A state is its fields, one after another. */
class Layer {
  constructor(neuron, numbers, inputs, size, steps) {
    Object.assign(this, { neuron, numbers, inputs, size, steps });
    this.weight = new Parameter(inputs * size); // with a row for each input
    this.bias = new Parameter(size);
    this.currents = rows(steps, size);
    this.states = rows(steps + 1, neuron.fields * size);
    this.spikes = this.states.slice(1).map((state) => state.subarray(state.length - size));
    this.spikeGradients = rows(steps, size);
    this.gradOutput = new Float64Array(neuron.fields * size);
    this.gradInput = new Float64Array((1 + neuron.fields) * size); // the current's, then the fields'
    this.stateGradient = this.gradInput.subarray(size);
  }

  /** Run one of the neuron's printed functions at step `t`. */
  call(program, t, results) {
    const { size, currents, states, gradOutput, numbers, neuron } = this;
    program(
      size,
      currents[t],
      states[t],
      states[t + 1],
      gradOutput,
      numbers,
      neuron.settings,
      results,
    );
  }

  forward(input) {
    const { size, inputs, neuron } = this;
    const [weight, bias, gain] = [this.weight.values, this.bias.values, neuron.gain];
    for (let t = 0; t < this.steps; t++) {
      const x = input[t];
      const current = this.currents[t];
      if (t > 0 && x === input[t - 1]) {
        current.set(this.currents[t - 1]);
      } else {
        for (let o = 0; o < size; o++) current[o] = gain * bias[o];
        for (let i = 0; i < inputs; i++) {
          const value = gain * x[i];
          if (value === 0) continue;
          for (let o = 0; o < size; o++) current[o] += value * weight[i * size + o];
        }
      }
      if (t === 0) this.call(neuron.rest, 0, this.states[0]);
      this.call(neuron.forward, t, this.states[t + 1]);
    }
    return this.spikes;
  }

  /** From `spikeGradients`, add to the weights' gradients, and fill in the input's if given. */
  backward(input, inputGradients) {
    const { size, inputs, neuron, gradOutput, gradInput } = this;
    const [weight, weightGradient] = [this.weight.values, this.weight.gradient];
    gradInput.fill(0);
    for (let t = this.steps - 1; t >= 0; t--) {
      gradOutput.set(this.stateGradient);
      gradOutput.set(this.spikeGradients[t], gradOutput.length - size);
      this.call(neuron.backward, t, gradInput);
      for (let o = 0; o < size; o++) this.bias.gradient[o] += gradInput[o] *= neuron.gain;
      const x = input[t];
      for (let i = 0; i < inputs; i++) {
        const value = x[i];
        if (value === 0) continue;
        for (let o = 0; o < size; o++) weightGradient[i * size + o] += value * gradInput[o];
      }
      if (!inputGradients) continue;
      const gradient = inputGradients[t];
      for (let i = 0; i < inputs; i++) {
        let sum = 0;
        for (let o = 0; o < size; o++) sum += weight[i * size + o] * gradInput[o];
        gradient[i] = sum;
      }
    }
  }

  /** For each step: every neuron's membrane, threshold and surrogate derivative. */
  probe() {
    return rows(this.steps, 3 * this.size).map((found, t) => {
      this.call(this.neuron.probe, t, found);
      return [0, 1, 2].map((k) => found.subarray(k * this.size, (k + 1) * this.size));
    });
  }
}

export class Network {
  constructor({ neuron, numbers, inputs, width, classes, population, steps, seed }) {
    Object.assign(this, { classes, population, steps });
    this.hidden = new Layer(neuron, Float64Array.from(numbers), inputs, width, steps);
    this.output = new Layer(neuron, Float64Array.from(numbers), width, classes * population, steps);
    this.layers = [this.hidden, this.output];
    this.parameters = this.layers.flatMap((layer) => [layer.weight, layer.bias]);
    this.scale = 1 / Math.sqrt(steps * population);

    // Weights under which both layers fire from the start, and no class is ahead.
    const random = seeded(seed);
    for (const [layer, spread] of [
      [this.hidden, 1],
      [this.output, 0.5 / Math.sqrt(width)],
    ]) {
      for (let o = 0; o < layer.size; o++) {
        const drawn = Array.from({ length: layer.inputs }, () => spread * normal(random));
        const mean = drawn.reduce((sum, value) => sum + value) / drawn.length;
        drawn.forEach((value, i) => (layer.weight.values[i * layer.size + o] = value - mean));
        layer.bias.values[o] = 0.5 + 0.3 * normal(random);
      }
    }
  }

  /** Each class's count of spikes, for an input of one array a step. */
  forward(input) {
    const votes = new Array(this.classes).fill(0);
    for (const spikes of this.output.forward(this.hidden.forward(input))) {
      for (let o = 0; o < spikes.length; o++) votes[Math.floor(o / this.population)] += spikes[o];
    }
    return votes;
  }

  probabilities(votes) {
    const most = Math.max(...votes);
    const odds = votes.map((count) => Math.exp(this.scale * (count - most)));
    const total = odds.reduce((sum, value) => sum + value);
    return odds.map((value) => value / total);
  }

  /** Add `share` of one sample's gradient, and return its loss: snnkit's count_cross_entropy. */
  backward(input, label, share) {
    const probabilities = this.probabilities(this.forward(input));
    for (const gradient of this.output.spikeGradients) {
      for (let o = 0; o < gradient.length; o++) {
        const own = Math.floor(o / this.population);
        gradient[o] = share * this.scale * (probabilities[own] - (own === label ? 1 : 0));
      }
    }
    this.output.backward(this.hidden.spikes, this.hidden.spikeGradients);
    this.hidden.backward(input, null);
    return -Math.log(probabilities[label]);
  }

  update(rate) {
    for (const parameter of this.parameters) parameter.update(rate);
  }
}
