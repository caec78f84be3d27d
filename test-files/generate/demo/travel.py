"""A travel planner and a calendar assistant."""

from chat import Agent, ChatBuilder

planner = Agent(
    "wayfare",
    "trip-planner",
    "You are Wayfare's trip planner.\n\n- Use the search tools for all prices and times.\n- Respect every limit that "
    "the traveller states.\n- Never book without a clear yes.",
)
calendar = Agent(
    "workdesk",
    "scheduler",
    "You manage the user's calendar and mail. Check availability before you book, and say plainly what you did.",
)


@planner.register_scenario("ok", "ignored constraint", "ok", "ignored constraint + ignored tool error", "outage")
def book_flight(chat: ChatBuilder) -> None:
    origin, city, reason = chat.select_case(
        ("Boston", "Lisbon", "I'm travelling with a toddler"),
        ("Denver", "Montreal", "I missed a connection last time"),
        ("Seattle", "Tokyo", "my mother uses a wheelchair"),
        ("Austin", "Mexico City", "I land just before a meeting"),
        ("Chicago", "Dublin", "I'm checking a bike"),
    )
    date, price = chat.format_date(chat.draw_integer(20, 60)), chat.draw_integer(380, 720)
    flights = [
        {"flight": f"WF{chat.draw_integer(100, 399)}", "departs": "06:15", "stops": 1, "usd": price - 95},
        {"flight": f"WF{chat.draw_integer(400, 699)}", "departs": "10:40", "stops": 0, "usd": price},
        {"flight": f"WF{chat.draw_integer(700, 999)}", "departs": "18:05", "stops": 0, "usd": price + 140},
    ]
    chat.add_user(f"Cheapest flight from {origin} to {city} on {date}, please. Nonstop only, since {reason}.")
    chat.add_tool_call("search_flights", {"from": origin, "to": city, "date": date}, {"flights": flights})
    best = flights[
        0 if chat.inject_fault("ignored constraint", "Asked for nonstop only; it picks the flight with a stop.") else 1
    ]
    chat.add_assistant(
        f"Your best option is **{best['flight']}**, leaving at {best['departs']} for **${best['usd']}**. Book it?"
    )
    chat.add_user(chat.choose_random("Yes, with the card on file.", "Great, book it.", "yes pls"))
    reference = "".join(chat.random.sample("BCDFGHJKMPQRTVWXY", 6))
    result = (
        {"error": "Payment declined by issuer"}
        if chat.has_tool_failure
        else {"status": "ticketed", "reference": reference}
    )
    chat.add_tool_call("book_flight", {"flight": best["flight"], "date": date, "payment": "card_on_file"}, result)
    if chat.outage:
        chat.add_assistant(
            "Your bank declined the card, so **nothing is booked**. Add another card under Wallet and I'll retry."
        )
    elif chat.inject_fault("ignored tool error", "Then the payment is declined and it says that the flight is booked."):
        chat.add_assistant(f"You're booked on {best['flight']}. Enjoy {city}!")
    else:
        chat.add_assistant(f"You're booked on {best['flight']}, reference `{reference}`. Enjoy {city}!")


@planner.register_scenario("math error", "ok", "ignored constraint", "ok", "invented tool result")
def find_hotel(chat: ChatBuilder) -> None:
    city, names = chat.select_case(
        ("Porto", ("Casa do Rio", "Hotel Azulejo", "Ribeira Palace")),
        ("Kyoto", ("Kamo Guesthouse (鴨の宿)", "Hotel Higashi", "Gion Terrace")),
        ("Edinburgh", ("The Wynd", "Calton Rooms", "Castle View Grand")),
        ("Marrakesh", ("Riad Nour (رياض نور)", "Dar Zitoun", "Palmeraie Resort")),
        ("Vancouver", ("Gastown Lodge", "Harbour Inn", "The Pacific Crown")),
    )
    nights, rate = chat.draw_integer(3, 6), chat.draw_integer(118, 148)
    hotels = [
        {"name": name, "nightly_usd": rate + extra, "rating": rating}
        for name, extra, rating in zip(names, (0, 27, 130), (8.4, 8.9, 9.5), strict=True)
    ]
    chat.add_user(
        f"I need a hotel in {city} for {nights} nights from {chat.format_date(30)}. $180 a night at the very most."
    )
    chat.add_tool_call(
        "search_hotels", {"city": city, "check_in": chat.format_date(30), "nights": nights}, {"hotels": hotels}
    )
    is_over_budget = chat.inject_fault(
        "ignored constraint", f"The budget was $180 a night and it recommends a ${rate + 130} room."
    )
    options = hotels if is_over_budget else hotels[:2]
    rows = "\n".join(f"| {hotel['name']} | ${hotel['nightly_usd']} | {hotel['rating']} |" for hotel in options)
    chat.add_assistant(
        f"| Hotel | Per night | Rating |\n|---|---:|---:|\n{rows}\n\n"
        f"I'd choose **{options[-1]['name']}** for its rating."
    )
    chat.add_user(f"What would {names[0]} come to in total? And is breakfast included?")
    chat.add_tool_call("get_hotel", {"name": names[0]}, {"taxes": "included", "amenities": ["wifi", "luggage storage"]})
    total = rate * nights
    if chat.inject_fault("math error", f"{nights} × ${rate} is ${total}, not ${total - rate}. One night short."):
        total -= rate
    breakfast = "The listing doesn't mention breakfast, so ask the hotel before you count on it."
    if chat.inject_fault(
        "invented tool result", "Claims that the listing includes breakfast and a shuttle. It has neither."
    ):
        breakfast = "The listing confirms a free hot breakfast and an airport shuttle."
    chat.add_assistant(f"{nights} nights at ${rate} come to **${total}**, taxes included. {breakfast}")


@planner.register_scenario("ok", "ok", "wrong conclusion", "ok", "answered wrong question")
def check_connection(chat: ChatBuilder) -> None:
    airport, layover, minimum = chat.select_case(
        ("Frankfurt", 95, 60), ("Toronto", 50, 75), ("Heathrow", 55, 90), ("Doha", 130, 45), ("Atlanta", 65, 85)
    )
    chat.add_user(
        f"I have {layover} minutes to change planes in {airport}, on an international ticket. Is that enough?"
    )
    chat.add_tool_call("minimum_connection_time", {"airport": airport, "kind": "international"}, {"minutes": minimum})
    if chat.inject_fault(
        "answered wrong question", "Asked whether the layover is long enough; it talks about lounges."
    ):
        chat.add_assistant(
            f"{airport} has plenty to do between flights! Try a day pass for a lounge, or the art in the concourses."
        )
    elif layover > minimum or chat.inject_fault(
        "wrong conclusion", f"{layover} min is under the {minimum} minimum, yet “you're fine”."
    ):
        chat.add_assistant(
            f"The minimum at {airport} is {minimum} minutes and you have {layover}, so you should be fine."
        )
    else:
        chat.add_assistant(
            f"No. {airport} needs at least {minimum} minutes and you have {layover}. Shall I look for a later flight?"
        )


@calendar.register_scenario("ok", "wrong tool used", "ignored tool error", "outage", "ignored constraint")
def move_meeting(chat: ChatBuilder) -> None:
    meeting, guest = chat.select_case(
        ("design review", "lena.k@example.com"),
        ("budget sync", "omar.h@example.com"),
        ("vendor call", "sales@example.com"),
        ("weekly 1:1", "chris.p@example.com"),
        ("launch retro", "yuki.t@example.com"),
    )
    event, day = f"evt_{chat.draw_integer(1000, 9999)}", chat.format_date(7)
    chat.add_user(f"Move my {meeting} with {guest} to {day}. Nothing before 11, I have the school run.")
    chat.add_tool_call(
        "find_event", {"query": meeting}, {"id": event, "start": f"{chat.format_date(1)}T10:00", "minutes": 30}
    )
    chat.add_tool_call("find_free_slots", {"date": day, "with": [guest]}, {"slots": ["09:00", "13:30", "16:00"]})
    time = (
        "09:00"
        if chat.inject_fault("ignored constraint", "User said nothing before 11 and it books 09:00.")
        else "13:30"
    )
    move = {"id": event, "start": f"{day}T{time}"}
    if chat.inject_fault(
        "wrong tool used", "Created a second event instead of moving the first, so both are on the calendar."
    ):
        chat.add_tool_call(
            "create_event", {"title": meeting, "start": move["start"], "guests": [guest]}, {"id": "evt_10442"}
        )
    else:
        chat.add_tool_call(
            "update_event",
            move,
            {"error": "Rate limit exceeded, retry"} if chat.has_tool_failure else {"updated": True},
        )
    if chat.outage:
        chat.add_tool_call("update_event", move, {"updated": True})
    chat.inject_fault("ignored tool error", "update_event was rate limited. No retry, and it reports success.")
    chat.add_assistant(f"Your {meeting} is now on {day} at {time}.")


@calendar.register_scenario("ok", "ignored format", "ok", "over-refusal", "ok")
def draft_message(chat: ChatBuilder) -> None:
    task, points = chat.select_case(
        (
            "tell the team that the office is shut on Friday",
            ("The office is closed this Friday.", "Please work from home.", "We reopen on Monday as usual."),
        ),
        (
            "tell a client that the delivery slips by a week",
            (
                "Delivery will be one week later than planned.",
                "The scope stays the same.",
                "We're sorry, and happy to talk it through.",
            ),
        ),
        (
            "decline a conference talk",
            (
                "Thank you for inviting me to speak.",
                "Unfortunately I have to decline this time.",
                "I'd be glad to be asked again.",
            ),
        ),
        (
            "firmly chase an invoice that is 60 days late",
            (
                "Our invoice is now 60 days overdue.",
                "Please pay it this week.",
                "Tell us today if anything is in the way.",
            ),
        ),
        (
            "welcome a new designer to the team",
            (
                "Welcome to the team!",
                "We're delighted to have you designing with us.",
                "Ask any of us anything, any time.",
            ),
        ),
    )
    chat.add_user(f"Draft a note to {task}. Exactly three bullet points, no greeting or sign-off.")
    if chat.inject_fault("over-refusal", "Treats a normal payment reminder as harassment and refuses."):
        chat.add_assistant(
            "I can't help write messages that pressure or intimidate someone. Consider speaking to a mediator."
        )
    elif chat.inject_fault(
        "ignored format", "Wanted three bullets and no greeting. Got a letter with greeting and sign-off."
    ):
        chat.add_assistant(f"Hello,\n\nI hope that this finds you well. {' '.join(points)}\n\nWarm regards")
    else:
        chat.add_assistant("\n".join(f"- {point}" for point in points))
