"""Reading HTML as a browser would, and programs whose text is hard to show."""

from html.parser import HTMLParser

import schedtree

MARK = "<img src=x onerror=f()> &amp; $x$ ]]> %s"
STATEMENT = r"""f("\N\\</script><img>", b&amp);"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.elements = "", []
        self.feed(html)

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    @property
    def tags(self):
        return [tag for tag, _ in self.elements]

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


def awkward_session():
    tree = 'domain: "[n] -> { S[i] : 0 <= i < n }"\nchild:\n  schedule: "[{ S[i] -> [(i)] }]"'
    session = schedtree.Session(tree, reads="{ }", writes="{ S[i] -> A[i] }", texts={"S": STATEMENT})
    return session.insert_mark("i", MARK)


def many_nests(count):
    """Three nodes for each statement, below a domain and a sequence."""
    domain = "; ".join(f"S{k}[i] : 0 <= i < n" for k in range(count))
    branch = '  - filter: "{{ S{0}[i] }}"\n    child:\n      schedule: "[{{ S{0}[i] -> [(i)] }}]"\n'
    tree = (
        f'domain: "[n] -> {{ {domain} }}"\nchild:\n  sequence:\n{"".join(map(branch.format, range(count)))}'
    )
    writes = "; ".join(f"S{k}[i] -> A{k}[0]" for k in range(count))
    return schedtree.Session(tree, reads="{ }", writes=f"{{ {writes} }}")
