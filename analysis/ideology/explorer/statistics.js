// The statistics of compare.py, for groups that the reader picks. Both must give the same numbers.
hustings.statistics = (() => {
  const sum = (values) => values.reduce((total, value) => total + value, 0);
  const mean = (values) => sum(values) / values.length;
  const ascending = (x, y) => x - y;

  function variance(values) {
    const centre = mean(values);
    return sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1);
  }

  // Stirling's series, after stepping up to where it is exact to rounding.
  function logGamma(x) {
    if (x < 20) return logGamma(x + 1) - Math.log(x);
    const series = 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5) - 1 / (1680 * x ** 7);
    return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + series;
  }

  // P(|Z| > z): a power series near the centre, Laplace's continued fraction in the tail.
  function normalTails(z) {
    const density = Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);
    let total = z;
    if (z < 3) {
      for (let k = 3, term = z; k < 150; k += 2) total += term *= (z * z) / k;
      return 1 - 2 * density * total;
    }
    for (let k = 100; k > 0; k--) total = z + k / total;
    return (2 * density) / total;
  }

  // The regularized incomplete beta function, by its continued fraction.
  function beta(x, a, b) {
    if (x > (a + 1) / (a + b + 2)) return 1 - beta(1 - x, b, a);
    let tail = 1;
    for (let m = 500; m >= 0; m--) {
      const even = ((m + 1) * (b - m - 1) * x) / ((a + 2 * m + 1) * (a + 2 * m + 2));
      const odd = -((a + m) * (a + b + m) * x) / ((a + 2 * m) * (a + 2 * m + 1));
      tail = 1 + odd / (1 + even / tail);
    }
    const scale = logGamma(a + b) - logGamma(a) - logGamma(b);
    return Math.exp(scale + a * Math.log(x) + b * Math.log1p(-x)) / (a * tail);
  }

  function welch(a, b) {
    if (b.length < 2) return NaN;
    const gap = mean(a) - mean(b);
    if (Math.sqrt(variance(a)) + Math.sqrt(variance(b)) < 1e-12) return Math.abs(gap) < 1e-12 ? NaN : 0;
    const [u, v] = [a, b].map((values) => variance(values) / values.length);
    const df = (u + v) ** 2 / (u ** 2 / (a.length - 1) + v ** 2 / (b.length - 1));
    return beta(df / (df + gap ** 2 / (u + v)), df / 2, 0.5);
  }

  // P(U <= u) with no ties, from the coefficients of the Gaussian binomial (m + n choose m).
  function exactTail(u, m, n) {
    const ways = new Float64Array(u + 1);
    ways[0] = 1;
    let orders = 1;
    for (let i = 1; i <= m; i++) {
      for (let k = u; k >= n + i; k--) ways[k] -= ways[k - n - i];
      for (let k = i; k <= u; k++) ways[k] += ways[k - i];
      orders *= (n + i) / i;
    }
    return sum(ways) / orders;
  }

  // As scipy's default: exact with no ties and a group of at most 8, else normal with corrections.
  function mannWhitney(a, b) {
    const all = [...a, ...b].sort(ascending);
    const [m, n, size] = [a.length, b.length, all.length];
    const ranks = new Map();
    let ties = 0;
    for (let start = 0, end = 0; start < size; start = end) {
      while (all[end] === all[start]) end++;
      ranks.set(all[start], (start + end + 1) / 2);
      ties += (end - start) ** 3 - (end - start);
    }
    const above = sum(a.map((value) => ranks.get(value))) - (m * (m + 1)) / 2;
    const u = Math.min(above, m * n - above);
    if (!ties && Math.min(m, n) <= 8) return Math.min(1, 2 * exactTail(u, Math.min(m, n), Math.max(m, n)));
    const spread = Math.sqrt(((m * n) / 12) * (size + 1 - ties / (size * (size - 1))));
    const z = ((m * n) / 2 - u - 0.5) / spread;
    return z > 0 ? normalTails(z) : 1;
  }

  // Sets each row's Benjamini-Hochberg q from the p of all rows.
  function adjust(rows) {
    const tested = rows.filter((row) => !Number.isNaN(row.p)).sort((x, y) => y.p - x.p);
    let least = 1;
    tested.forEach((row, place) => {
      row.q = least = Math.min(least, (row.p * tested.length) / (tested.length - place));
    });
    return rows;
  }

  // The stream of numpy's RandomState(seed).random_sample, which is a Mersenne Twister.
  function uniforms(seed, count) {
    const state = new Uint32Array(624);
    state[0] = seed;
    for (let i = 1; i < 624; i++) state[i] = Math.imul(1812433253, state[i - 1] ^ (state[i - 1] >>> 30)) + i;
    let i = 0;
    function word() {
      const joined = (state[i] & 0x80000000) | (state[(i + 1) % 624] & 0x7fffffff);
      let y = (state[i] = state[(i + 397) % 624] ^ (joined >>> 1) ^ (joined & 1 ? 0x9908b0df : 0));
      i = (i + 1) % 624;
      y ^= y >>> 11;
      y ^= (y << 7) & 0x9d2c5680;
      y ^= (y << 15) & 0xefc60000;
      return y ^ (y >>> 18);
    }
    const stream = new Float64Array(count);
    for (let k = 0; k < count; k++) stream[k] = ((word() >>> 5) * 2 ** 26 + (word() >>> 6)) / 2 ** 53;
    return stream;
  }

  const streams = new Map();

  function interval(a, b, resamples, seed) {
    const differences = new Float64Array(resamples);
    [a, b].forEach((group, side) => {
      const [key, n] = [2 * seed + side, group.length];
      if (!(streams.get(key)?.length >= n * resamples)) streams.set(key, uniforms(key, 2 * n * resamples));
      const stream = streams.get(key);
      const shares = Float64Array.from(group).sort().map((score) => (side ? -score : score) / n);
      for (let draw = 0; draw < n; draw++) {
        for (let r = 0; r < resamples; r++) differences[r] += shares[(stream[draw * resamples + r] * n) | 0];
      }
    });
    differences.sort();
    return [0.025, 0.975].map((level) => {
      const place = level * (resamples - 1);
      const below = Math.floor(place);
      return differences[below] + (place - below) * (differences[below + 1] - differences[below]);
    });
  }

  return { mean, variance, welch, mannWhitney, adjust, interval };
})();
