{# The histogram behind every patient's score. Its grey suits both a light and a dark page. #}
{% set tallest = (counts + [1]) | max %}
<svg xmlns="http://www.w3.org/2000/svg" viewBox="-0.5 -50 {{ counts | length }} 50" preserveAspectRatio="none">
<path stroke="#8a9099" stroke-opacity="0.5" stroke-width="0.86" d="{% for count in counts %}M{{ loop.index0 }} 0v-{{ (50 * count / tallest) | round(method="ceil") }}{% endfor %}"/>
</svg>
