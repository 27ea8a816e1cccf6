"""Which help article answers a question? Shared spelling decides here, where you would ask an LLM."""

import re

from . import WORSE_MODEL

ARTICLES = {
    "password": "Reset a forgotten password to log in or sign in when you are locked out",
    "email": "Change or update the email address of your profile",
    "close": "Close, delete or remove your account and its data",
    "refund": "Refunds: get your money back when you were charged twice or wrongly",
    "invoice": "Download an invoice or a receipt with tax and VAT",
    "card": "Add a credit card or another payment method when it is declined or expired",
    "track": "Track a parcel and see when a late delivery arrives",
    "damage": "Report an item that came damaged, broken or cracked",
    "abroad": "International shipping abroad, other countries and customs",
}


def pieces(text):
    if WORSE_MODEL:  # a careless change cuts off long texts, as a small context window would
        text = text[:16]
    words = re.findall(r"[a-z]+", text.lower())
    return {word[at : at + 4] for word in words for at in range(len(word) - 3)}


def answer(question):
    return max(ARTICLES, key=lambda name: len(pieces(question) & pieces(ARTICLES[name])))
