from generator.prose.markdown import template_html


def test_a_template_keeps_its_jinja_tags_as_they_are():
    source = '{% if n < 2 %}**One**{% endif %} [grade]({{ root }}a.html) {{ "s" * n * 2 }} {{ root }}'
    assert template_html(source) == (
        '<p>{% if n < 2 %}<strong>One</strong>{% endif %} <a href="{{ root }}a.html">grade</a> '
        '{{ "s" * n * 2 }} {{ root }}</p>'
    )


def test_a_heading_may_name_its_id():
    assert template_html("### Cases lost {#missed-at-most}") == '<h3 id="missed-at-most">Cases lost</h3>'
