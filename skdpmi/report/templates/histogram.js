const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c6d31", "#7f3fbf"];
const colourOf = (component) => COLOURS[component % COLOURS.length];
const allHeights = atob(data.fits.heights);

// Means and deviations are on a scale on which the histogram spans 0 to 1.
function fitOf(row) {
  const fits = data.fits, at = fits.rows ? fits.rows.indexOf(row) : row;
  if (at < 0) return null;
  const components = [];
  for (let i = fits.starts[at]; i < fits.starts[at + 1]; i++) {
    components.push({ weight: fits.weight[i], mean: fits.mean[i], deviation: fits.deviation[i], active: fits.active[i] });
  }
  const bytes = allHeights.slice(at * fits.n_bins, (at + 1) * fits.n_bins);
  const heights = Array.from(bytes, (byte) => (byte.charCodeAt(0) / 255) ** 2);
  return { components, heights, low: fits.low[at], span: fits.span[at], peak: fits.peak[at] };
}

function ticksOf(low, span) {
  const power = 10 ** Math.floor(Math.log10(span / 6));
  const step = power * [1, 2, 5, 10].find((factor) => span / (factor * power) <= 7);
  const first = Math.ceil(low / step);
  return Array.from({ length: 8 }, (_, i) => (first + i) * step).filter((tick) => tick <= low + span);
}

function histogram(fit, logarithmic) {
  const [left, width, bottom, n] = [20, 540, 190, fit.heights.length];
  const scaled = (height) => (logarithmic ? 1 + Math.log10(height) / 4.5 : height);
  const y = (height) => bottom - 170 * Math.min(Math.max(scaled(height), 0), 1.1);
  const bars = fit.heights.map((height, i) =>
    shape("rect", { x: left + (i * width) / n, y: y(height), width: width / n - 1, height: bottom - y(height) }));
  const curves = fit.components.map(({ weight, mean, deviation, active }, number) => {
    const top = weight / (deviation * Math.sqrt(2 * Math.PI) * n * fit.peak);
    const points = Array.from({ length: 201 }, (_, i) => (i - 100) / 20)
      .map((z) => [mean + z * deviation, top * Math.exp(-z * z / 2)])
      .filter(([x]) => x >= 0 && x <= 1)
      .map(([x, height]) => `${left + x * width} ${y(height)}`);
    const style = { stroke: colourOf(number), "stroke-dasharray": active ? "none" : "4 3" };
    return deviation > 0 && points.length > 0 && shape("path", { d: "M" + points.join("L"), ...style });
  });
  const ticks = ticksOf(fit.low, fit.span).map((tick) => {
    const x = left + ((tick - fit.low) / fit.span) * width;
    return [shape("line", { x1: x, x2: x, y1: bottom, y2: bottom + 5 }), shape("text", { x, y: bottom + 22 }, String(Number(tick.toPrecision(7))))];
  });
  const axis = shape("line", { x1: left, x2: left + width, y1: bottom, y2: bottom });
  const attributes = { class: "histogram", viewBox: "0 0 580 218", role: "img", "aria-label": "Histogram of activations" };
  return shape("svg", attributes, bars, curves, axis, ticks);
}
