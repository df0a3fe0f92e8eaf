"use strict";

for (const section of document.querySelectorAll("section")) {
  const link = document.createElement("a");
  link.href = `#${section.id}`;
  link.textContent = section.querySelector("h2").textContent;
  document.querySelector("nav").append(link);
}

const waiting = new Set(document.querySelectorAll(".chart"));

function distanceFromView(chart) {
  const box = chart.getBoundingClientRect();
  return Math.max(0, box.top - window.innerHeight, -box.bottom);
}

// One chart at a time, nearest first, so that a page with a hundred of them scrolls at once.
async function drawCharts() {
  while (waiting.size) {
    const chart = [...waiting].reduce((a, b) => (distanceFromView(b) < distanceFromView(a) ? b : a));
    waiting.delete(chart);
    const { data, layout } = JSON.parse(chart.firstElementChild.textContent);
    chart.replaceChildren();
    await Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.classList.add("drawn");
}

drawCharts();
