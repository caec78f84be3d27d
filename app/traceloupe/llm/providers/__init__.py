"""Each vendor's wire format. Providers build requests and read replies; they never send anything."""
