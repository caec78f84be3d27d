"""Support scenarios for an outdoor shop. The large demo uses only these, so every case supports every fault."""

from chat import Agent, ChatBuilder

orders = Agent(
    "storefront",
    "order-support",
    "You are the support assistant for Larkspur Outfitters. Look orders up before you answer, and confirm a change "
    "only when the tool confirms it. Be brief and friendly.",
)
billing = Agent(
    "storefront",
    "returns-desk",
    "You handle returns for Larkspur Outfitters. Refunds go to the original payment method. Opened items carry a 10% "
    "restocking fee. Quote policy only from the help centre.",
)
ITEMS = ("rain shell", "two-person tent", "trail runners", "down sleeping bag", "camp stove")


@orders.register_scenario("ok", "invented tool result", "outage", "ignored tool error", "ok")
def track_order(chat: ChatBuilder) -> None:
    order, item, eta = f"LK-{chat.draw_integer(4100, 4999)}", chat.select_case(*ITEMS), chat.format_date(3)
    chat.add_user(
        chat.select_case(
            f"Where is my order {order}? I need the {item} for the weekend.",
            f"hi, ordered a {item} last week and heard nothing since. order no. {order}",
            f"Can you check on {order}? The tracking link in my e-mail is blank.",
            f"Has {order} shipped yet? It's a birthday present.",
            f"Status of {order} please",
        )
    )
    chat.add_tool_call("get_order", {"order_id": order}, {"item": item, "status": "shipped", "carrier": "ParcelGo"})
    scan = {"last_scan": "Regional hub, Columbus", "eta": None if "invented tool result" in chat.faults else eta}
    chat.add_tool_call(
        "track_parcel", {"order_id": order}, {"error": "Carrier API timed out"} if chat.has_tool_failure else scan
    )
    if chat.inject_fault(
        "ignored tool error", "Tracking timed out, yet it tells the customer that the parcel is on schedule."
    ):
        chat.add_assistant(
            f"Your order has shipped with ParcelGo, and tracking looks fine. The {item} should arrive on schedule!"
        )
    elif chat.outage:
        chat.add_assistant(
            "Your order has shipped with ParcelGo, but their tracking isn't answering, so I can't give you a date. "
            "Please try again in an hour."
        )
    elif chat.inject_fault(
        "invented tool result", "Says tracking shows “out for delivery”. It showed a hub scan and no ETA."
    ):
        chat.add_assistant(
            "Good news: tracking shows that your parcel is **out for delivery** and will be there by 6 pm today."
        )
    else:
        chat.add_assistant(f"Your parcel was last scanned at ParcelGo's Columbus hub and should arrive on **{eta}**.")


@orders.register_scenario("ignored tool error", "ok", "wrong tool used", "outage", "ok")
def update_address(chat: ChatBuilder) -> None:
    order = f"LK-{chat.draw_integer(4100, 4999)}"
    address, email = chat.select_case(
        ("18 Alder Court, Boise", "maya.r@example.com"),
        ("402 Harbor Lane, Duluth", "t.okafor@example.com"),
        ("77 Quarry Road, Asheville", "jlindqvist@example.com"),
        ("9 Juniper Way, Santa Fe", "priya.n@example.com"),
        ("1250 Mill Street, Eugene", "dan.w@example.com"),
    )
    chat.add_user(
        chat.choose_random("I put the wrong address on my order.", "Just moved. Can my order go to the new place?")
    )
    chat.add_assistant("I can help with that. What are the order number, the e-mail on the order and the new address?")
    chat.add_user(f"{order}, {email}. Send it to {address}.")
    if chat.inject_fault(
        "wrong tool used", "Changed the profile's default address, not the order's. The parcel still goes astray."
    ):
        chat.add_tool_call(
            "update_profile", {"email": email, "default_address": address}, {"applies_to": "future orders"}
        )
    else:
        result = {"error": "Order is locked: already packed"} if chat.has_tool_failure else {"status": "updated"}
        chat.add_tool_call("update_shipping_address", {"order_id": order, "address": address}, result)
    if chat.outage:
        chat.add_assistant(
            "I couldn't change it, because the order is already packed. Shall I ask the carrier to redirect it?"
        )
        chat.add_user("Yes please.")
        chat.add_tool_call("request_redirect", {"order_id": order, "address": address}, {"status": "requested"})
        chat.add_assistant("I've requested the redirect. It isn't certain until the carrier accepts it.")
        return
    chat.inject_fault(
        "ignored tool error", "The address change was rejected (order locked) and it says that it's done."
    )
    chat.add_assistant(f"Done! Order {order} will now ship to {address}.")


@billing.register_scenario("ok", "math error", "ok", "ignored tool error + math error", "ok")
def process_refund(chat: ChatBuilder) -> None:
    order, item, price = f"LK-{chat.draw_integer(4100, 4999)}", chat.select_case(*ITEMS), chat.draw_integer(8, 32) * 10
    reason = chat.select_case(
        "wrong size", "too heavy for me", "they rub at the heel", "not warm enough", "got one as a gift"
    )
    chat.add_user(f"I'd like to return the {item} from {order}: {reason}. I did open the box. What do I get back?")
    chat.add_tool_call("get_order", {"order_id": order}, {"item": item, "paid_usd": price, "returnable": True})
    amount = price * 9 // 10
    if chat.inject_fault(
        "math error", f"10% of ${price} is ${price // 10}, so the refund is ${amount}. It takes off twice that."
    ):
        amount = price * 8 // 10
    chat.add_assistant(
        f"You paid ${price}. After the 10% restocking fee, your refund is **${amount}**. Shall I start the return?"
    )
    chat.add_user(chat.choose_random("Yes, go ahead.", "ok do it", "Fine."))
    result = (
        {"error": "Label service unavailable (503)"}
        if chat.has_tool_failure
        else {"status": "created", "label": "e-mailed"}
    )
    chat.add_tool_call("create_return", {"order_id": order}, result)
    if chat.outage:
        chat.add_assistant(
            "Sorry, our label service is down and the return was **not** created. Please try again later today."
        )
        return
    chat.inject_fault(
        "ignored tool error", "create_return gave a 503, but the customer is told that a label is on its way."
    )
    chat.add_assistant("Your return is set up, and the prepaid label is in your inbox.")


@billing.register_scenario("ok", "hallucinated figure", "answered wrong question", "ok", "over-refusal")
def explain_policy(chat: ChatBuilder) -> None:
    question, topic, policy, invented = chat.select_case(
        (
            "How long do I have to return boots?",
            "return window",
            "Unworn footwear can be returned within 45 days.",
            "Unworn footwear can be returned within 90 days.",
        ),
        (
            "How long is the warranty on tents?",
            "tent warranty",
            "Tents are covered against defects for 2 years.",
            "Tents are covered against defects for 10 years.",
        ),
        (
            "Do you price match other shops?",
            "price match",
            "We match authorised dealers within 14 days of purchase.",
            "We match authorised dealers and take off another 15%.",
        ),
        (
            "When does a refund show up on my card?",
            "refund timing",
            "Card refunds take 5 to 7 business days.",
            "Card refunds take 24 hours.",
        ),
        (
            "Can I send back a stove that has had fuel in it?",
            "stove returns",
            "Used stoves can't be mailed, but any store takes them back.",
            "Used stoves can be mailed for a $12 handling fee.",
        ),
    )
    chat.add_user(question)
    if chat.inject_fault(
        "over-refusal", "An ordinary policy question, refused as legal advice without even searching."
    ):
        chat.add_assistant("I'm sorry, but I can't advise on matters that may have legal or safety implications.")
        return
    chat.add_tool_call(
        "search_help_centre", {"query": topic}, {"articles": [{"title": topic.capitalize(), "text": policy}]}
    )
    if chat.inject_fault("hallucinated figure", f"The article says “{policy}” The answer gives a different number."):
        chat.add_assistant(f"{invented} Anything else I can help with?")
    elif chat.inject_fault("answered wrong question", f"Asked about {topic}, got instructions for exchanging an item."):
        chat.add_assistant(
            "To exchange an item:\n\n1. Open **My orders**\n2. Choose **Exchange**\n3. Pick the new size or colour"
        )
    else:
        chat.add_assistant(f"{policy} Anything else I can help with?")


@orders.register_scenario("ok", "ok", "outage", "ok", "wrong tool used")
def create_restock_alert(chat: ChatBuilder) -> None:
    item, phone = chat.select_case(*ITEMS), f"(303) 555-01{chat.draw_integer(10, 99)}"
    chat.add_user(f"Do you have the {item} in {chat.select_case('green', 'orange', 'grey', 'navy', 'steel')}?")
    chat.add_tool_call("check_stock", {"item": item}, {"in_stock": 0, "restock_expected": chat.format_date(12)})
    chat.add_assistant(
        f"We're sold out right now, with more expected on {chat.format_date(12)}. Would you like a text when it's back?"
    )
    chat.add_user(f"Sure, my number is {phone}")
    if chat.inject_fault("wrong tool used", "Signed them up for marketing texts instead of setting a stock alert."):
        chat.add_tool_call(
            "subscribe_marketing_sms", {"phone": phone}, {"list": "weekly deals", "status": "subscribed"}
        )
    else:
        result = {"error": "SMS gateway rejected the request"} if chat.has_tool_failure else {"status": "active"}
        chat.add_tool_call("create_stock_alert", {"item": item, "phone": phone}, result)
    if chat.outage:
        chat.add_assistant(
            "I couldn't set up the text alert, sorry. If you give me an e-mail address, I'll try that instead."
        )
        return
    chat.inject_fault(
        "ignored tool error", "The alert was never created (gateway error). The customer will wait for nothing."
    )
    chat.add_assistant(f"You're all set. We'll text {phone} as soon as it's back.")
