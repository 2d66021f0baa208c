"""What a reader does with a page, and sees on it."""

from selenium.webdriver import ActionChains

from tests.support.helpers import wait_until


def find(page, selector):
    return page.find_element("css selector", selector)


def texts(page, selector):
    return page.execute_script("return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)", selector)


def point_at(page, chart, x, y):
    """Moves the real mouse to a place on the chart's axes."""
    node = find(page, chart)
    right, down = page.execute_script(
        """const [node, x, y] = arguments, {xaxis, yaxis} = node._fullLayout;
        node.scrollIntoView({block: "center"});
        return [xaxis._offset + xaxis.d2p(x) - node.clientWidth / 2, yaxis._offset + yaxis.d2p(y) - node.clientHeight / 2]""",
        *(node, x, y),
    )
    ActionChains(page).move_to_element_with_offset(node, round(right), round(down)).perform()


def wait_until_drawn(page):
    wait_until(lambda: page.execute_script("return document.body.ariaBusy") == "false")


def axis_range(page, chart, axis="yaxis"):
    return page.execute_script("return arguments[0]._fullLayout[arguments[1]].range", find(page, chart), axis)


def boxes(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(n => n.getBoundingClientRect().toJSON())"
    return page.execute_script(script, selector)


def click(page, selector):
    node = find(page, selector)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", node)
    node.click()
    wait_until_drawn(page)
