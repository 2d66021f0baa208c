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


def traces(page, chart):
    """By name. Each has Plotly's own defaults filled in."""
    script = """return arguments[0]._fullData.map(({name, x, y, visible, line}) =>
        [name, {x: Array.from(x ?? []), y: Array.from(y ?? []), visible, dash: line?.dash}])"""
    return dict(page.execute_script(script, find(page, chart)))


def broken_numbers(page, selector):
    """The numbers in these elements that a line's end has split."""
    script = """
        const broken = [];
        for (const node of document.querySelectorAll(arguments[0])) {
          const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
          while (walker.nextNode()) {
            for (const {0: number, index} of walker.currentNode.data.matchAll(/-?\\d[\\d.]*(e-\\d+)?/g)) {
              const range = new Range();
              range.setStart(walker.currentNode, index);
              range.setEnd(walker.currentNode, index + number.length);
              if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(number);
            }
          }
        }
        return broken"""
    return page.execute_script(script, selector)


def boxes(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(n => n.getBoundingClientRect().toJSON())"
    return page.execute_script(script, selector)


def click(page, selector):
    node = find(page, selector)
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", node)
    node.click()
    wait_until_drawn(page)
