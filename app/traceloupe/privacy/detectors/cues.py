"""Word lists that the detectors use as context cues, in lower case unless noted."""

from traceloupe.privacy.text import build_word_set

TITLES = build_word_set(
    "mr mrs ms mx miss dr doctor prof professor sir dame madam rev reverend capt sgt officer nurse senator "
    "herr frau monsieur madame mme señor señora sra signor signora"
)
PARTICLES = build_word_set(
    "de del della dei delle di da das do dos du des la le van von der den ter ten bin ibn al el af zu"
)
DETERMINERS = build_word_set(
    "a an the my your our his her their its this these those each every any some no new another"
)
LOCATION_PREPOSITIONS = build_word_set("in to from near via at of through visit visiting around between city state")

FUNCTION_WORDS = (DETERMINERS - {"new"}) | build_word_set(
    "i me we us you he him she it they them that there here who whom whose what which when where why how and or but "
    "nor so if as at by for from in into of off on onto to up with without about after before since until while than "
    "then also not yes is am are was were be been being do does did has have had can could shall should would might "
    "must please thanks thank hi hello hey dear ok okay oh ah sorry sure let just all both see ask tell send get "
    "meet call email contact per via re fwd attn cc null none true false nan n/a user assistant system bot agent "
    "customer human tool function string str int unknown anonymous monday tuesday wednesday thursday friday saturday "
    "sunday bonjour merci hola gracias danke hallo ciao grazie obrigado namaste"
)
MONTHS = build_word_set(
    "january february march april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec"
)

LEGAL_FORMS = build_word_set(
    "inc incorporated llc llp lp ltd limited corp corporation co company plc gmbh ag kg sa sas sarl srl spa bv nv ab "
    "oy pty pte holdings"
)
FIRM_WORDS = build_word_set(
    "technologies industries enterprises partners associates ventures labs laboratories airlines airways motors "
    "pharmaceuticals consulting logistics bancorp brothers sons university hospital studios outfitters bancshares "
    "therapeutics biosciences consultancy consultants advisers advisors brewery publishers "
    "bakery plumbing roofing catering landscaping builders contractors movers realtors brewing distillery winery farms "
    "roasters pharmacy dentistry orthodontics veterinary trucking haulage couriers interiors architects solicitors "
    "attorneys accountants staffing robotics biotech chemicals textiles plastics fabrication wholesale imports exports "
    "traders distributors brands cooperative collective academy"
)
"""After any capitalised word, these make a company."""
TRADE_WORDS = build_word_set(
    "bank insurance systems solutions services software capital financial finance health healthcare medical clinic "
    "media energy global international analytics research technology tech networks communications agency "
    "investments realty foods electric dental legal college school trust manufacturing construction supply "
    "group institute foundation hotel resort lodge rooms guesthouse restaurant cafe mutual scientific diagnostics "
    "mortgage securities equity telecom shipping freight petroleum mining pharma dynamics digital interactive "
    "informatics intelligence data works productions publishing properties engineering aerospace automotive union "
    "alliance association society council holding marine timber packaging printing press travel "
    "tours transport rail wireless mobile power gas oil solar retail stores market trading design marketing legal law "
    "fitness gym salon diner grill kitchen garage auto rentals homes estates credit savings assurance management"
)
"""These need a word before them that is not ordinary English: "Travel Insurance" is a product."""

COMMON_HEAD_NOUNS = build_word_set(
    "manager engineer director officer analyst president executive assistant agent specialist representative lead "
    "developer designer scientist admin administrator department team support service resources sales marketing "
    "operations relations success desk office committee board plan policy report reports statement statements "
    "agreement act program programme account card class economy tier level edition address details information info "
    "number summary overview name date status type code method id page section form note notes item items list guide "
    "settings terms income revenue expenses error exception tool model server client request response api day year "
    "quarter link website url email phone park square beach station airport terminal noon time checkout"
)
"""Capitalised words that end in one of these name a role, a team, a document or a label, and no company."""

NON_PERSON_FIELDS = "city|state|country|location|airport|origin|destination|provider|brand|product|model|category|color"
"""Labels whose value is never a person, even if it resembles a name."""

PRODUCTS = build_word_set(
    # Models, their makers and the tools around them
    "claude opus sonnet haiku anthropic openai chatgpt gpt gemini gemma bard llama mistral mixtral codestral qwen "
    "deepseek grok groq cohere kimi phi copilot codex ollama bedrock vertex genkit langchain langgraph langsmith "
    "langfuse braintrust arize pydantic pinecone weaviate qdrant tavily vercel jaeger traceloupe siri alexa cortana "
    # Software
    "google microsoft apple amazon android iphone ipad macbook imac airpods chromebook chrome firefox safari "
    "mozilla windows linux ubuntu debian excel outlook gmail youtube facebook instagram whatsapp tiktok twitter "
    "linkedin reddit skype wikipedia slack zoom jira trello figma notion zendesk salesforce hubspot shopify "
    "dropbox github gitlab azure java javascript typescript kotlin perl django numpy jupyter postgres "
    "sqlite redis kafka docker jenkins vite zod prisma supabase "
    "markdown unicode boolean bluetooth wifi wi-fi ethernet internet webhook chatbot dataset login logout checkout "
    # Ways to pay and to ship, and things that people buy
    "visa mastercard amex paypal venmo zelle klarna stripe bitcoin ethereum fedex ups usps dhl netflix spotify "
    "xbox playstation nintendo kindle pixel galaxy thinkpad roomba fitbit lego kevlar teflon velcro "
    "celsius fahrenheit covid medicare medicaid tylenol advil america "
    # Airports that go by one name
    "heathrow gatwick stansted laguardia o'hare dulles schiphol orly changi narita haneda fiumicino barajas arlanda"
)
"""Not redacted unless the context makes one a person or an employer: judges need them, and they identify nobody."""
AIRPORT_CODES = build_word_set("MIA DEN SAN MEL SYD LIN LIS DEL MAN SAL LAS SEA BOS DAL OAK")
"""In upper case. These are not redacted even in a conversation with Mia or Mel."""

STREET_WORDS = build_word_set(
    "street st avenue ave road rd boulevard blvd highway hwy parkway pkwy turnpike freeway str"
)
"""After the name. They mean a street even in lower case."""
AMBIGUOUS_STREET_WORDS = build_word_set(
    "lane ln drive dr court ct place pl way terrace ter circle cir square sq close crescent cres plaza trail alley row "
    "gardens grove mews walk loop pike heights hill park parade quay wharf esplanade broadway crossing ridge view "
    "run path point cove creek meadows green rise gate"
)
RARE_STREET_WORDS = build_word_set(
    "arcade bend bluff bridge brook bypass canyon causeway center centre chase circuit cliff common corner "
    "course crest dale dam divide edge estate expressway extension fall ferry field flat ford forest forge fork "
    "garden gateway glen "
    "harbor harbour haven hollow inlet island isle junction key knoll lake landing light loaf lock lodge manor meadow "
    "mill mission motorway mount mountain neck orchard oval overpass pass passage pine plain port prairie promenade "
    "radial ramp ranch rapid rest river route shoal shore skyway spring spur station stream summit throughway trace "
    "track trafficway tunnel underpass union vale valley via viaduct village ville vista wall well wynd "
    "nagar marg chowk ganj"
)
"""Postal services list these too, and their plurals. They need a number and a proper name before them."""
STREET_PREFIXES = build_word_set(
    "rue avenue av avda avenida boulevard bd chemin allée impasse quai via viale piazza piazzale corso vicolo strada "
    "calle carrera carretera camino paseo plaza rua rúa praça travessa estrada alameda rodovia ul ulica aleja trg "
    "jalan jl náměstí ул улица plac pl aleea bulevardul calea soseaua șoseaua intrarea largo borgo contrada rotonda "
    "circuito calzada privada prolongación callejón cerrada pasaje ronda glorieta urbanización beco viela ladeira "
    "drumul splaiul piata piața viaducto periférico circunvalación ampliación andador retorno corredor diagonal "
    "pasadizo rambla travesía vial camí carrer passeig viaduto largo loteamento quadra conjunto setor stretto canale "
    "lungomare salita piazzetta gg gang al os osiedle nábřeží námestie třída route ruelle sentier passage cours"
)
FOREIGN_STREET_WORDS = build_word_set(
    "strasse straße str weg platz gasse allee straat laan gata gate vei veien vej väg vägen utca út útja u tér körút "
    "sokak caddesi cesta ulica iela tee tänav trg katu tie kuja polku allé alle ring pot put bulevardi plads "
    "vænge maantee puiestee gatvė"
)
"""Between the name and the number."""
STREET_ENDINGS = tuple(
    build_word_set(
        "strasse straße str weg platz gasse allee damm ufer straat laan plein gracht kade dreef gatan gata gade vägen "
        "gränd vej veien vegen vei stræde katu tie kuja polku braut vegur stræti stigen torget bakken baan "
        "singel steeg hof ova ská cká ring bulevardi boulevard allé stien svingen backen pad dijk"
    )
)
UNIT_WORDS = build_word_set("apt apartment suite ste unit flat floor fl room rm building bldg box studio level")
SHORT_LABELS = build_word_set("apt ste st fl no nr bl sc ap edif depto piso esc")
"""An address goes on after the full stop of one of these."""
